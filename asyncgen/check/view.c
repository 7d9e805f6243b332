/* The parser is not the compiler. It rejects some of what gcc takes, and may have been given other
 * flags. Neither matters, except in the code that generated code depends on. */
#include "check/rules.h"

#include <string.h>

enum { MOST_ERRORS = 50 };

/* ---- What generated code depends on ---- */

typedef struct {
    source_unit *unit;
    annotated_function *function;
    const char *path;
    GHashTable *visited; /* c_record */
} type_walk;

static void depend_on(source_unit *unit, span where, const char *what)
{
    add_essential(unit, unit->must_parse, where, what);
    add_essential(unit, unit->must_agree, where, what);
}

/* `access` is an expression for a value of the type, or NULL if C has none. */
static void walk_type(const type_walk *walk, const c_type *type, const char *access)
{
    source_unit *unit = walk->unit;
    const char *what = arena_printf(unit->memory, "'%s'", walk->path);
    if (type->is_invalid)
        report_error(unit->log, walk->function->code->where,
                     "'%s' cannot be @async: the type of %s has errors", walk->function->code->name,
                     what);
    if (type->typedefs) {
        FOR_EACH (const span, declaration, type->typedefs)
            depend_on(unit, *declaration, what);
    }
    access = type->is_atomic || type->is_variable_length ? NULL : access;
    if (type->kind == TYPE_ARRAY)
        walk_type(walk, type->target, access ? arena_printf(unit->memory, "%s[0]", access) : NULL);
    const c_record *record = type->record;
    if (!record || !record->where.file || !g_hash_table_add(walk->visited, (void *)record))
        return;

    depend_on(unit, record->where, what);
    if (access && !record->is_opaque && !record->has_flexible_array && record->members->len > 0) {
        copied_record *copied = ARENA_NEW(unit->memory, copied_record);
        *copied = (copied_record){record, access, walk->path};
        g_ptr_array_add(walk->function->records, copied);
    }
    FOR_EACH (const c_member, member, record->members)
        walk_type(walk, member->type,
                  access && *member->name
                      ? arena_printf(unit->memory, "%s.%s", access, member->name)
                      : NULL);
}

static void walk_crossing(type_walk walk, const crossing *way, bool is_parameter)
{
    g_auto(GStrv) steps = g_strsplit(way->path, "->", -1);
    const char *access = arena_adopt(walk.unit->memory, g_strjoinv("[0].", steps), g_free);
    walk.path = way->path;
    if (is_parameter && (way->kind != CROSS_SHARED || way->type->kind == TYPE_POINTER))
        walk_type(&walk, way->type, access);
    if (way->kind == CROSS_OBJECTS)
        walk_type(&walk, way->type->target,
                  way->parameter->type->is_variable_length
                      ? NULL
                      : arena_printf(walk.unit->memory, "%s[0]", access));
    FOR_EACH (const crossing, member, way->members)
        walk_crossing(walk, member, false);
}

static void depend_on_head(source_unit *unit, const c_function *code)
{
    span head = code->head;
    const char *what = arena_printf(unit->memory, "'%s'", code->name);
    add_essential(unit, unit->must_parse, head, what);
    if (head.file && memchr(head.file->text + head.offset, '#', head.length))
        add_essential(unit, unit->must_agree, head, what);
}

static bool have_same_text(span a, span b)
{
    return a.length == b.length &&
           memcmp(a.file->text + a.offset, b.file->text + b.offset, a.length) == 0;
}

/* A definition that the parser skipped, or could not read, would stay synchronous. Which of two
 * with the same head is compiled does not matter. */
static void depend_on_definitions(source_unit *unit)
{
    const c_file *source = unit->files->pdata[0];
    g_autoptr(GHashTable) first = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) twins = g_hash_table_new(NULL, NULL);
    FOR_EACH (c_head, head, source->heads) {
        c_head *earlier = g_hash_table_lookup(first, head->name);
        if (!earlier) {
            g_hash_table_insert(first, (void *)head->name, head);
        } else if (have_same_text(earlier->where, head->where) &&
                   g_hash_table_contains(unit->definitions, head->name)) {
            g_hash_table_add(twins, earlier);
            g_hash_table_add(twins, head);
        }
    }
    FOR_EACH (const c_head, head, source->heads) {
        bool is_annotated = g_hash_table_contains(unit->functions_by_name, head->name) ||
                            (unit->has_async_file && !head->is_static);
        if (is_annotated && !g_hash_table_contains(twins, head))
            depend_on(unit, head->where, arena_printf(unit->memory, "'%s'", head->name));
    }
}

static void find_essentials(source_unit *unit)
{
    g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
    FOR_EACH (annotated_function, function, unit->functions) {
        if (function->is_defined)
            depend_on_head(unit, function->code);
        FOR_EACH (const crossing, way, function->crossings)
            walk_crossing((type_walk){unit, function, NULL, visited}, way, true);
    }
    FOR_EACH (const annotated_function, loop, unit->loops)
        depend_on_head(unit, loop->code);
    FOR_EACH (const event_listener, listener, unit->listeners)
        depend_on_head(unit, listener->code);
    FOR_EACH (const declared_event, event, unit->events)
        depend_on_head(unit, event->code);
    depend_on_definitions(unit);
}

/* ---- Looking them up ---- */

static int compare_essentials(const void *a, const void *b)
{
    return compare_places((*(essential *const *)a)->where, (*(essential *const *)b)->where);
}

/* Sorts them, and has each reach as far as any before it, so that one look finds an overlap. */
static void prepare(GPtrArray *essentials)
{
    g_ptr_array_sort(essentials, compare_essentials);
    for (guint i = 1; i < essentials->len; i++) {
        const essential *before = essentials->pdata[i - 1];
        essential *each = essentials->pdata[i];
        if (before->where.file == each->where.file &&
            span_end(before->where) > span_end(each->where))
            *each = (essential){{each->where.file, each->where.offset,
                                 span_end(before->where) - each->where.offset},
                                before->what};
    }
}

static const essential *find_overlap(const GPtrArray *essentials, span where)
{
    guint low = 0, high = essentials->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        const essential *each = essentials->pdata[middle];
        if (compare_places(each->where, (span){where.file, span_end(where), 0}) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    const essential *last = low > 0 ? essentials->pdata[low - 1] : NULL;
    return last && last->where.file == where.file && span_end(last->where) > where.offset ? last
                                                                                          : NULL;
}

/* ---- The verdicts ---- */

static void check_parse_errors(source_unit *unit)
{
    bool is_binary = strlen(unit->source->text) < unit->source->length;
    int reported = 0;
    FOR_EACH (const c_error, error, unit->errors) {
        const essential *needed = find_overlap(unit->must_parse, error->where);
        if (!needed && !(is_binary && unit->errors->len > MOST_ERRORS))
            continue;
        report_error(unit->log, error->where, "%s", error->message);
        if (needed)
            report_note(unit->log, error->where, "asyncgen must understand this code, for %s%s",
                        needed->what,
                        unit->includes_generated
                            ? "; it reads no generated header, so include a type's own header too"
                            : "");
        if (++reported == MOST_ERRORS) {
            report_note(unit->log, error->where, "stopping after %d errors in the C code",
                        MOST_ERRORS);
            return;
        }
    }
}

/* Such a test has another value in another file. */
static bool depends_on_its_place(const char *test)
{
    return strchr(test, '"') || strstr(test, "__has_include_next") || strstr(test, "__LINE__") ||
           strstr(test, "__COUNTER__") || strstr(test, "__INCLUDE_LEVEL__");
}

static void choose_conditions(source_unit *unit)
{
    g_autoptr(GHashTable) tests = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (const c_file, file, unit->files) {
        FOR_EACH (c_condition, condition, file->conditions) {
            const essential *needed = find_overlap(unit->must_agree, condition->extent);
            if (needed && !depends_on_its_place(condition->test) &&
                g_hash_table_add(tests, (void *)condition->test)) {
                condition->decides = needed->what;
                g_ptr_array_add(unit->conditions, condition);
            }
        }
    }
}

void check_view(source_unit *unit)
{
    find_essentials(unit);
    prepare(unit->must_parse);
    prepare(unit->must_agree);
    check_parse_errors(unit);
    choose_conditions(unit);
}
