/* A queued call must never read memory that its caller has reused. So each pointer that a call
 * could follow, at any depth, is either copied, or covered by a tag, or an error. */
#include "check/rules.h"

#include "check/advice.h"
#include "check/pointers.h"
#include "check/strings.h"

/* Records can nest into more paths than anyone could read, or than there is time to walk. */
enum { MOST_COMPLAINTS = 8, MOST_PLACES = 10000 };

typedef struct {
    source_unit *unit;
    const flow *bodies;
    const annotated_function *function;
    guint position;
    const c_parameter *parameter;
    GHashTable *tags; /* member -> ownership_tag; a tag leaves when it has taken effect */
    int complaints, places;
} argument_check;

/** The parameter, or something inside it. */
typedef struct {
    const char *member; /* as a tag would name it */
    const c_type *type;
    bool is_in_union;
    bool is_in_frame;      /* no pointer or array lies on the way */
    const c_record *owner; /* these two are NULL for the parameter */
    const c_member *field;
} place;

static const ownership_tag *take_tag(argument_check *check, const char *member)
{
    const ownership_tag *tag = g_hash_table_lookup(check->tags, member);
    g_hash_table_remove(check->tags, member);
    return tag;
}

static void collect_tags(argument_check *check)
{
    FOR_EACH (ownership_tag, tag, check->function->tags) {
        if (tag->parameter != check->position)
            continue;
        const ownership_tag *earlier = g_hash_table_lookup(check->tags, tag->member);
        if (!earlier) {
            g_hash_table_insert(check->tags, (void *)tag->member, tag);
        } else if (earlier->kind != tag->kind || g_strcmp0(earlier->count, tag->count) != 0 ||
                   g_strcmp0(earlier->acquire, tag->acquire) != 0 ||
                   g_strcmp0(earlier->dispose, tag->dispose) != 0) {
            report_error(check->unit->log, tag->where, "'%s%s' has two tags that disagree",
                         check->parameter->name, tag->member);
            report_note(check->unit->log, earlier->where, "the other is here");
        }
    }
}

static bool has_given_up(const argument_check *check)
{
    return check->complaints >= MOST_COMPLAINTS || check->places > MOST_PLACES;
}

static bool has_tag_within(const argument_check *check, const char *member)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, check->tags);
    for (void *tagged; g_hash_table_iter_next(&each, &tagged, NULL);) {
        if (g_str_has_prefix(tagged, member))
            return true;
    }
    return false;
}

/* ---- Going inside ---- */

static crossing *decide(argument_check *check, place here);

/* Adds to `parent` a crossing for each pointer in a record that gets copied. */
static void search_record(argument_check *check, crossing *parent, place record, const char *access)
{
    record.is_in_union |= record.type->record->is_union;
    FOR_EACH (const c_member, member, record.type->record->members) {
        /* A member that is no pointer may still be moved, as a descriptor is. */
        if (has_given_up(check) ||
            (!type_holds_pointer(member->type) && !has_tag_within(check, record.member)))
            continue;
        place inner = record;
        inner.type = member->type;
        if (*member->name == '\0') {
            if (member->type->kind == TYPE_RECORD) /* else it pads bit-fields */
                search_record(check, parent, inner, access);
            continue;
        }
        inner.member =
            arena_printf(check->unit->memory, "%s%s%s", record.member, access, member->name);
        inner.owner = record.type->record;
        inner.field = member;
        crossing *way = decide(check, inner);
        if (way->kind == CROSS_VALUE)
            g_ptr_array_extend(parent->members, way->members, NULL, NULL);
        else if (way->kind != CROSS_EACH || way->members->len > 0)
            g_ptr_array_add(parent->members, way);
    }
}

static void search_elements(argument_check *check, crossing *way, place here)
{
    here.type = here.type->target;
    here.is_in_frame = false;
    if (here.type->kind == TYPE_RECORD)
        search_record(check, way, here, "->");
}

/* ---- Copies ---- */

static const char *find_count_obstacle(const argument_check *check, const ownership_tag *tag)
{
    guint position;
    const GPtrArray *parameters = check->function->code->parameters;
    return tag->count && find_parameter(check->function->code, tag->count, &position) &&
                   !type_is_integer(((const c_parameter *)parameters->pdata[position])->type)
               ? "its count is not an integer"
               : NULL;
}

static void copy_pointer(argument_check *check, crossing *way, place here, const ownership_tag *tag)
{
    const c_type *target = here.type->target;
    const char *obstacle = find_copy_obstacle(check->unit, target, tag->count != NULL);
    obstacle = obstacle ? obstacle : find_count_obstacle(check, tag);
    if (obstacle) {
        report_error(check->unit->log, tag->where, "cannot copy '%s': %s", way->path, obstacle);
        way->kind = CROSS_SHARED;
        advise(check->unit, check->bodies, check->function, way, NULL);
        return;
    }
    way->kind = type_points_to_char(target)                    ? CROSS_STRINGS
                : target->kind == TYPE_CHAR && !tag->count     ? CROSS_STRING
                : target->is_byte || target->kind == TYPE_VOID ? CROSS_CHARS
                                                               : CROSS_OBJECTS;
    search_elements(check, way, here);
}

/* An array inside a struct is copied with it. A tag is for what its elements point to. */
static void copy_array(argument_check *check, crossing *way, place here, const ownership_tag *tag)
{
    way->kind = CROSS_EACH;
    if (type_points_to_char(here.type->target)) {
        crossing *each = ARENA_NEW(check->unit->memory, crossing);
        *each = (crossing){way->parameter, way->path, here.type->target, CROSS_STRING,
                           .members = arena_list(check->unit->memory)};
        g_ptr_array_add(way->members, each);
    } else if (here.type->target->kind == TYPE_RECORD) {
        search_elements(check, way, here);
    } else {
        report_error(check->unit->log, tag->where,
                     "cannot copy what '%s' points to: its elements are not strings", way->path);
    }
}

/* ---- Deciding ---- */

static void apply_tag(argument_check *check, crossing *way, place here, const ownership_tag *tag)
{
    diagnostics *log = check->unit->log;
    way->where = tag->where;
    way->count = tag->count;
    way->arithmetic = tag->arithmetic;
    way->acquire = tag->acquire;
    way->dispose = tag->dispose;
    if (tag->kind != TAG_SHARE && here.is_in_union) {
        report_error(log, tag->where,
                     "'%s' is in a union, which may hold something else; @share it", way->path);
    } else if (tag->dispose) {
        way->kind = tag->kind == TAG_MOVE ? CROSS_MOVED : CROSS_RETAINED;
        if (!here.is_in_frame)
            report_error(log, tag->where,
                         "only a parameter, or a member of a struct passed by value, can be moved "
                         "or retained");
    } else if (tag->kind == TAG_SHARE && type_holds_pointer(here.type)) {
        way->kind = CROSS_SHARED;
    } else if (type_is_data_pointer(here.type)) {
        copy_pointer(check, way, here, tag);
    } else if (here.type->kind == TYPE_ARRAY && type_holds_pointer(here.type)) {
        copy_array(check, way, here, tag);
    } else if (tag->kind == TAG_SHARE || tag->count) {
        report_error(log, tag->where, "'%s' is not a pointer to data: it is always copied",
                     way->path);
    } else {
        report_warning(log, tag->where, "'%s' is copied without a tag", way->path);
    }
}

/* Returns the parameter that was copied as @copy(start[end - start]), where this one is `end`. */
static const c_parameter *find_start(const argument_check *check)
{
    FOR_EACH (const crossing, earlier, check->function->crossings) {
        g_autofree char *distance = g_strconcat(check->parameter->name, "-", earlier->path, NULL);
        g_auto(GStrv) words = g_strsplit(earlier->count ? earlier->count : "", " ", -1);
        g_autofree char *count = g_strjoinv("", words);
        if (g_str_equal(count, distance))
            return earlier->parameter;
    }
    return NULL;
}

static void report_untagged(const argument_check *check, crossing *way, place here)
{
    const c_function *code = check->function->code;
    report_error(check->unit->log, check->parameter->where,
                 here.owner ? "the caller may reuse what '%s' points to before '%s' runs"
                            : "the caller may reuse '%s' before '%s' runs",
                 way->path, code->name);
    way->length = here.owner ? find_length_member(here.owner, here.field) : NULL;
    const c_parameter *start = here.owner ? NULL : find_range_start(code, check->position);
    if (start)
        report_note(check->unit->log, check->function->where,
                    "if it marks the end of '%s', @copy(%s[%s - %s]) covers it too", start->name,
                    start->name, way->path, start->name);
    advise(check->unit, check->bodies, check->function, way, NULL);
}

static bool is_key(const annotated_function *function, const char *name)
{
    FOR_EACH (const function_policy, policy, function->policies) {
        if (g_strcmp0(policy->key, name) == 0)
            return true;
    }
    return false;
}

/* What the body reads only up to some length may have no terminator. */
static bool is_taken_for_string(const argument_check *check)
{
    const annotated_function *function = check->function;
    const char *name = check->parameter->name;
    return is_surely_string(function->code, check->position) &&
           (is_trusted(function->trusted, name) || is_key(function, name) ||
            flow_is_partial(check->bodies, function->code->name) ||
            !is_only_prefix(flow_uses(check->bodies, function->code->name, name)));
}

static void decide_untagged(argument_check *check, crossing *way, place here)
{
    bool is_parameter = *here.member == '\0';
    if (here.type->kind == TYPE_RECORD || !type_holds_pointer(here.type))
        return;
    way->kind = CROSS_SHARED;
    if (is_shared_by_type(check->unit, here.type))
        return;
    if (here.type->kind == TYPE_ARRAY && here.type->target->kind == TYPE_RECORD) {
        way->kind = CROSS_EACH;
        search_elements(check, way, here);
    } else if (is_parameter && (way->start = find_start(check))) {
        way->kind = CROSS_END;
    } else if (is_parameter && is_taken_for_string(check)) {
        way->kind = CROSS_STRING;
    } else if (!check->function->has_bad_tag) {
        check->complaints++;
        report_untagged(check, way, here);
    }
}

static crossing *decide(argument_check *check, place here)
{
    arena *memory = check->unit->memory;
    crossing *way = ARENA_NEW(memory, crossing);
    *way = (crossing){check->parameter,
                      arena_printf(memory, "%s%s", check->parameter->name, here.member),
                      here.type,
                      CROSS_VALUE,
                      .members = arena_list(memory),
                      .is_in_union = here.is_in_union};
    if (++check->places > MOST_PLACES) {
        report_error(check->unit->log, check->parameter->where,
                     "'%s' holds more than %d pointers; @share it as a whole",
                     check->parameter->name, MOST_PLACES);
        return way;
    }
    const ownership_tag *tag = take_tag(check, here.member);
    if (tag)
        apply_tag(check, way, here, tag);
    else
        decide_untagged(check, way, here);
    if (way->kind == CROSS_VALUE && here.type->kind == TYPE_RECORD)
        search_record(check, way, here, ".");
    return way;
}

static void report_idle_tags(argument_check *check)
{
    FOR_EACH (const ownership_tag, tag, check->function->tags) {
        if (tag->parameter == check->position && take_tag(check, tag->member) &&
            !has_given_up(check))
            report_idle_tag(check->unit, check->parameter, tag);
    }
}

void check_arguments(source_unit *unit, const flow *bodies, annotated_function *function)
{
    g_autoptr(GHashTable) tags = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH (const c_parameter, parameter, function->code->parameters) {
        argument_check check = {unit, bodies, function, parameter_index, parameter, tags, 0, 0};
        collect_tags(&check);
        g_ptr_array_add(function->crossings,
                        decide(&check, (place){"", parameter->type, false, true, NULL, NULL}));
        report_idle_tags(&check);
    }
}

void describe_for_callers(const source_unit *unit, const flow *bodies, annotated_function *function)
{
    const char *name = function->code->name;
    function->trusted = g_hash_table_lookup(unit->trusted, name);
    FOR_EACH (const c_parameter, parameter, function->code->parameters) {
        guint64 bit = parameter_index < 64 ? G_GUINT64_CONSTANT(1) << parameter_index : 0;
        const GPtrArray *uses = flow_uses(bodies, name, parameter->name);
        bool may_write =
            flow_is_partial(bodies, name) || has_use(uses, USE_WRITE) || has_use(uses, USE_CHANGE);
        if (is_shared_by_type(unit, parameter->type))
            function->shared_by_type |= bit;
        if (parameter->type->target && (parameter->type->target->is_const || !may_write))
            function->only_read |= bit;
    }
    FOR_EACH (ownership_tag, tag, function->tags) {
        tag->frees = tag->dispose && flow_frees(bodies, tag->dispose);
        if (tag->parameter < 64 && *tag->member == '\0')
            function->shared_by_type &= ~(G_GUINT64_CONSTANT(1) << tag->parameter);
    }
}

void refuse_moves(source_unit *unit, const annotated_function *function, const char *why)
{
    FOR_EACH (const ownership_tag, tag, function->tags) {
        if (tag->kind == TAG_MOVE)
            report_error(unit->log, tag->where, "this cannot be moved: %s", why);
    }
}
