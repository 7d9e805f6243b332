/* A queued call must never read memory that its caller has reused. So each pointer that a call
 * could follow, at any depth, is either copied, or shared because a tag says so, or an error. */
#include "check/rules.h"

#include "check/strings.h"

typedef struct {
    source_unit *unit;
    const annotated_function *function;
    guint position;
    const c_parameter *parameter;
    GHashTable *tags; /* member -> ownership_tag; a tag leaves when it has taken effect */
    GString *member;  /* the path from the parameter to where the search has got */
} argument_check;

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
        } else if (earlier->kind != tag->kind || g_strcmp0(earlier->count, tag->count) != 0) {
            report_error(check->unit->log, tag->where, "'%s%s' has two tags that disagree",
                         check->parameter->name, tag->member);
            report_note(check->unit->log, earlier->where, "the other is here");
        }
    }
}

/* Returns why what the parameter points to cannot be copied, or NULL. */
static const char *find_copy_obstacle(const c_type *target, bool has_count)
{
    if (target->kind == TYPE_VOID)
        return has_count ? NULL : "it points to void, so it needs a count of bytes";
    if (target->is_incomplete)
        return "it points to an incomplete type";
    if (target->is_volatile)
        return "it points to something volatile";
    if (target->record && target->record->has_flexible_array)
        return "it points to a struct that ends in a flexible array";
    if (target->kind != TYPE_RECORD && type_holds_pointer(target))
        return "it points to pointers, whose targets would still be the caller's";
    return NULL;
}

/* Returns the likeliest count for a copy of the parameter, or NULL for one object or a string. */
static const char *suggest_count(const argument_check *check)
{
    arena *memory = check->unit->memory;
    const c_parameter *parameter = check->parameter;
    const c_parameter *length = find_length(check->function->code, check->position);
    const c_parameter *end = find_end(check->function->code, check->position);
    if (parameter->array_length > 0)
        return arena_printf(memory, "%lld", parameter->array_length);
    if (length)
        return length->name;
    return end ? arena_printf(memory, "%s - %s", end->name, parameter->name) : NULL;
}

static void report_untagged(const argument_check *check)
{
    diagnostics *log = check->unit->log;
    const char *name = check->parameter->name;
    const c_type *target = check->parameter->type->target;
    span where = check->function->where;
    if (check->function->has_bad_tag)
        return;
    report_error(log, check->parameter->where, "the caller may reuse '%s' before '%s' runs", name,
                 check->function->code->name);

    const char *count = suggest_count(check);
    if (find_copy_obstacle(target, count != NULL) || type_holds_pointer(target)) {
        report_note(log, where, "add @share(%s) if it outlives the call", name);
        return;
    }
    const char *operand = count ? arena_printf(check->unit->memory, "%s[%s]", name, count) : name;
    report_note(
        log, where,
        "add @copy(%s) to give the call its own copy, or @share(%s) if it outlives the call",
        operand, name);
    if (count && target->kind == TYPE_CHAR)
        report_note(log, where, "if '%s' is a string, add @copy(%s)", name, name);
}

static void report_hidden(const argument_check *check)
{
    const char *name = check->parameter->name, *member = check->member->str;
    if (check->function->has_bad_tag)
        return;
    report_error(check->unit->log, check->parameter->where,
                 "the caller may reuse what '%s%s' points to before '%s' runs", name, member,
                 check->function->code->name);
    report_note(check->unit->log, check->function->where,
                "add @share(%s%s) if that outlives the call", name, member);
}

/* Reports the pointers in a copied record that no tag covers. Records can nest into more paths
 * than anyone could read, so it stops, and returns false, when `*allowance` has been used up. */
static bool search_record(argument_check *check, const c_record *record, const char *access,
                          int *allowance)
{
    size_t length = check->member->len;
    FOR_EACH (const c_member, member, record->members) {
        if (!type_holds_pointer(member->type))
            continue;
        bool is_anonymous = *member->name == '\0';
        if (!is_anonymous)
            g_string_append_printf(check->member, "%s%s", access, member->name);

        const ownership_tag *tag = is_anonymous ? NULL : take_tag(check, check->member->str);
        if (tag && tag->kind == TAG_COPY) {
            report_error(check->unit->log, tag->where,
                         "this version of asyncgen cannot copy a member; pass it as a parameter, "
                         "or @share it");
        } else if (!tag && member->type->kind == TYPE_RECORD) {
            search_record(check, member->type->record, is_anonymous ? access : ".", allowance);
        } else if (!tag) {
            report_hidden(check);
            --*allowance;
        }
        g_string_truncate(check->member, length);
        if (*allowance == 0)
            return false;
    }
    return true;
}

static void check_members(argument_check *check, const c_type *copied, const char *access)
{
    int allowance = 8;
    if (copied->kind == TYPE_RECORD && !search_record(check, copied->record, access, &allowance))
        g_hash_table_remove_all(check->tags);
}

static bool check_count(const argument_check *check, const ownership_tag *tag)
{
    const c_parameter *parameter = check->parameter;
    if (!tag->count && parameter->array_length > 1 && parameter->type->target->kind != TYPE_CHAR) {
        report_error(check->unit->log, tag->where,
                     "this would copy one element of an array; write @copy(%s[%lld])",
                     parameter->name, parameter->array_length);
        return false;
    }
    FOR_EACH (const c_parameter, other, check->function->code->parameters) {
        if (g_strcmp0(other->name, tag->count) == 0 && !type_is_integer(other->type)) {
            report_error(check->unit->log, tag->where, "the count '%s' is not an integer",
                         tag->count);
            return false;
        }
    }
    return true;
}

static crossing_kind check_copy(argument_check *check, const ownership_tag *tag)
{
    const char *name = check->parameter->name;
    const c_type *target = check->parameter->type->target;
    const char *obstacle = find_copy_obstacle(target, tag->count != NULL);
    if (obstacle)
        report_error(check->unit->log, tag->where, "cannot copy '%s': %s", name, obstacle);
    else if (check_count(check, tag) && !type_holds_const(target))
        report_warning(check->unit->log, tag->where,
                       "the caller will not see what '%s' writes to its copy of '%s'; make it "
                       "const, or @share it",
                       check->function->code->name, name);
    check_members(check, target, "->");

    if (target->kind == TYPE_CHAR && !tag->count)
        return CROSS_STRING;
    return target->kind == TYPE_CHAR || target->kind == TYPE_VOID ? CROSS_CHARS : CROSS_OBJECTS;
}

static crossing_kind choose_crossing(argument_check *check, const ownership_tag *tag)
{
    const c_type *type = check->parameter->type;
    if (tag && tag->kind == TAG_SHARE && type_holds_pointer(type))
        return CROSS_SHARED;
    if (!type_is_data_pointer(type)) {
        if (tag && (tag->kind == TAG_SHARE || tag->count))
            report_error(check->unit->log, tag->where,
                         "'%s' is not a pointer to data: it is always copied",
                         check->parameter->name);
        else if (tag)
            report_warning(check->unit->log, tag->where, "'%s' is copied without a tag",
                           check->parameter->name);
        check_members(check, type, ".");
        return CROSS_VALUE;
    }
    if (tag)
        return check_copy(check, tag);
    if (is_surely_string(check->function->code, check->position))
        return CROSS_STRING;
    report_untagged(check);
    return CROSS_SHARED;
}

static void report_idle_tags(argument_check *check)
{
    FOR_EACH (const ownership_tag, tag, check->function->tags) {
        if (tag->parameter == check->position && take_tag(check, tag->member))
            report_error(check->unit->log, tag->where,
                         "'%s%s' is not a pointer in anything that is copied",
                         check->parameter->name, tag->member);
    }
}

void check_arguments(source_unit *unit, annotated_function *function)
{
    g_autoptr(GHashTable) tags = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) member = g_string_new(NULL);
    FOR_EACH (const c_parameter, parameter, function->code->parameters) {
        argument_check check = {unit, function, parameter_index, parameter, tags, member};
        collect_tags(&check);
        const ownership_tag *tag = take_tag(&check, "");
        crossing *way = ARENA_NEW(unit->memory, crossing);
        *way = (crossing){parameter, choose_crossing(&check, tag), tag ? tag->count : NULL};
        g_ptr_array_add(function->crossings, way);
        report_idle_tags(&check);
    }
}
