/* Values for the tables that tell the runtime what a call's arguments are. For a function that can
 * be stored they go all the way down; for any other, only the parameters are named. */
#include "emit/emitter.h"

typedef struct {
    arena *memory;
    bool is_deep;
    GPtrArray *types;      /* typedefs for what the tables describe, outermost first */
    GPtrArray *tables;     /* innermost first */
    GHashTable *crossings; /* by path */
    GPtrArray *enum_tables;
    GHashTable *enums; /* the file's */
} describer;

static void index_crossings(GHashTable *by_path, const GPtrArray *crossings)
{
    FOR_EACH (crossing, way, crossings) {
        if (way->kind != CROSS_EACH)
            g_hash_table_insert(by_path, (void *)way->path, way);
        index_crossings(by_path, way->members);
    }
}

static const char *format_of_pointer(const crossing *way)
{
    switch (way ? way->kind : CROSS_STRING) { /* only in an array of strings has one none */
    case CROSS_STRING:
        return "STRING";
    case CROSS_CHARS:
        return "BYTES";
    case CROSS_OBJECTS:
        return way->count ? "OBJECTS" : "OBJECT";
    case CROSS_STRINGS:
        return "OBJECTS";
    default:
        return "POINTER";
    }
}

static const char *format_of(const c_type *type, const crossing *way)
{
    switch (type->kind) {
    case TYPE_BOOL:
        return "BOOL";
    case TYPE_CHAR:
    case TYPE_SIGNED:
        return "SIGNED";
    case TYPE_UNSIGNED:
        return "UNSIGNED";
    case TYPE_REAL:
        return "REAL";
    case TYPE_POINTER:
        return format_of_pointer(way);
    case TYPE_ARRAY:
        return type->target->is_byte ? "BYTE_ARRAY" : "ARRAY";
    case TYPE_RECORD:
        return type->record->is_opaque || type->record->members->len == 0 ? "OPAQUE" : "RECORD";
    default:
        return "OPAQUE";
    }
}

static const c_type *innermost(const c_type *type)
{
    while (type->kind == TYPE_ARRAY)
        type = type->target;
    return type;
}

static void digest_layout(GChecksum *digest, const c_type *type)
{
    type = innermost(type);
    if (type->kind != TYPE_RECORD)
        return;
    FOR_EACH (const c_member, member, type->record->members) {
        g_autofree char *line = g_strdup_printf("%s %s;", member->layout, member->name);
        g_checksum_update(digest, (const guchar *)line, -1);
        digest_layout(digest, member->type);
    }
}

/* Adds the enumerators of an enum, or of all those within a record. */
static void add_enumerators(arena *memory, GPtrArray *items, const c_type *type)
{
    type = innermost(type);
    if (type->enumerators) {
        FOR_EACH (const char, name, type->enumerators)
            scope_set_text(scope_append(memory, items), "enumerator", name);
    } else if (type->kind == TYPE_RECORD) {
        FOR_EACH (const c_member, member, type->record->members)
            add_enumerators(memory, items, member->type);
    }
}

/* Returns the number of the type's table, which the file has once, or NULL if it needs none. */
static const char *enum_table_of(describer *all, const c_type *type)
{
    void *key = type->enumerators ? (void *)type->enumerators : (void *)type->record;
    if (key && !g_hash_table_contains(all->enums, key)) {
        scope *table = scope_new(all->memory);
        GPtrArray *items = scope_set_list(table, "enumerators");
        add_enumerators(all->memory, items, type);
        char *number = items->len > 0
                           ? arena_printf(all->memory, "%u", g_hash_table_size(all->enums) + 1)
                           : NULL;
        g_hash_table_insert(all->enums, key, number);
        scope_set_text(table, "enum", number);
        if (number)
            g_ptr_array_add(all->enum_tables, table);
    }
    return g_hash_table_lookup(all->enums, key);
}

/* Adds a typedef for a member of type number `owner`, which is 0 for the frame; or with NULL, for
 * that type's element. Returns its number. */
static guint add_type(describer *all, guint owner, const char *member)
{
    scope *values = scope_append(all->memory, all->types);
    scope_set_number(values, "type", all->types->len);
    scope_set_text(values, "owner", owner ? arena_printf(all->memory, "%u", owner) : NULL);
    scope_set_text(values, "member", member);
    return all->types->len;
}

/* Describes a member of type number `owner`; or with NULL, its element. A tag would call it `path`,
 * and its own members `path`, `access`, and their names. */
static void describe_field(describer *all, GPtrArray *fields, guint owner, const char *member,
                           const c_type *type, const char *path, const char *access)
{
    arena *memory = all->memory;
    const char *format = format_of(type, member ? g_hash_table_lookup(all->crossings, path) : NULL);
    bool is_record = g_str_equal(format, "RECORD");
    bool has_inner = all->is_deep && (is_record || g_str_equal(format, "ARRAY") ||
                                      g_str_has_prefix(format, "OBJECT"));
    guint own = has_inner || !member ? add_type(all, owner, member) : 0;
    scope *values = scope_append(memory, fields);
    scope_set_text(values, "member", member);
    scope_set_text(values, "format", format);
    scope_set_text(values, "owner", owner ? arena_printf(memory, "%u", owner) : NULL);
    scope_set_number(values, "type", own);
    scope_set_flag(values, "has_inner", has_inner);
    const char *enum_table = all->is_deep && !is_record ? enum_table_of(all, type) : NULL;
    bool has_layout = all->is_deep && g_str_equal(format, "OPAQUE");
    scope_set_flag(values, "has_detail", has_inner || enum_table || has_layout);
    scope_set_text(values, "enum", enum_table);
    scope_set_text(values, "layout", NULL);
    if (has_layout) {
        g_autoptr(GChecksum) digest = g_checksum_new(G_CHECKSUM_SHA256);
        digest_layout(digest, type);
        scope_set_text(values, "layout",
                       arena_printf(memory, "%.16s", g_checksum_get_string(digest)));
    }
    if (!has_inner)
        return;

    scope *table = scope_new(memory);
    GPtrArray *inner = scope_set_list(table, "fields");
    if (is_record) {
        FOR_EACH (const c_member, each, type->record->members)
            describe_field(all, inner, own, each->name, each->type,
                           arena_printf(memory, "%s%s%s", path, access, each->name), ".");
    } else {
        describe_field(all, inner, own, NULL, type->target, path, "->");
    }
    scope_set_number(table, "type", own);
    scope_set_number(values, "inner_count", inner->len);
    g_ptr_array_add(all->tables, table);
}

static void describe_seen(arena *memory, scope *values, const annotated_function *function)
{
    GPtrArray *seen = scope_set_list(values, "seen");
    FOR_EACH (const copied_record, copied, function->records) {
        scope *record = scope_append(memory, seen);
        scope_set_text(record, "type",
                       arena_printf(memory, "%s_%u", function->code->name, seen->len));
        scope_set_text(record, "access", copied->access);
        scope_set_text(record, "path", copied->path);
        GPtrArray *members = scope_set_list(record, "members");
        const char *previous = NULL;
        FOR_EACH (const c_member, member, copied->record->members) {
            scope *item = scope_append(memory, members);
            scope_set_text(item, "member", member->name);
            scope_set_text(item, "previous", previous);
            scope_set_flag(item, "is_number",
                           type_is_integer(member->type) && !member->type->is_atomic);
            previous = member->name;
        }
    }
}

void describe_fields(const emitter *emit, scope *values, const annotated_function *function,
                     bool is_deep)
{
    arena *memory = emit->memory;
    g_autoptr(GHashTable) crossings = g_hash_table_new(g_str_hash, g_str_equal);
    describe_seen(memory, values, function);
    index_crossings(crossings, function->crossings);
    describer all = {memory,
                     is_deep,
                     scope_set_list(values, "field_types"),
                     scope_set_list(values, "field_tables"),
                     crossings,
                     scope_set_list(values, "enum_tables"),
                     emit->enums};
    GPtrArray *fields = scope_set_list(values, "fields");
    FOR_EACH (const crossing, way, function->crossings)
        describe_field(&all, fields, 0, way->path, way->type, way->path, ".");
}
