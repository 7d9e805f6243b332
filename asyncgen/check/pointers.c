#include "check/pointers.h"

#include "base/words.h"
#include "check/strings.h"

#include <string.h>

bool is_shared_by_type(const source_unit *unit, const c_type *type)
{
    if (type->kind == TYPE_ARRAY)
        return is_shared_by_type(unit, type->target);
    if (type->kind != TYPE_POINTER)
        return false;
    const c_type *target = type->target;
    FOR_EACH (const char, name, unit->shared_types) {
        if (type_has_alias(type, name) || type_has_alias(target, name) ||
            (target->record && g_str_equal(target->record->tag, name)))
            return true;
    }
    return false;
}

/* One of these is far more often the start of a string or a buffer than a single number. */
static bool is_character(const c_type *type)
{
    return type->is_byte || type_has_alias(type, "wchar_t") || type_has_alias(type, "char16_t") ||
           type_has_alias(type, "char32_t");
}

const char *find_copy_obstacle(const source_unit *unit, const c_type *target, bool has_count)
{
    if (target->kind == TYPE_VOID)
        return has_count ? NULL : "it points to void, so it needs a count of bytes";
    if (target->is_incomplete)
        return "it points to an incomplete type";
    if (target->is_volatile)
        return "it points to something volatile";
    if (target->kind != TYPE_CHAR && is_character(target) && !has_count)
        return "only a string of plain char has a known end, so it needs a count";
    if (target->record && target->record->has_flexible_array)
        return "it points to a struct that ends in a flexible array";
    if (target->kind != TYPE_RECORD && type_holds_pointer(target) && !type_points_to_char(target) &&
        !is_shared_by_type(unit, target))
        return "it points to pointers, whose targets would still be the caller's";
    return NULL;
}

/* ---- Advice ---- */

static void advise(source_unit *unit, const annotated_function *function, const char *path,
                   const c_type *target, const char *count)
{
    if (!target || find_copy_obstacle(unit, target, count != NULL)) {
        report_note(unit->log, function->where, "add @share(%s) if it outlives the call", path);
        return;
    }
    const char *operand = count ? arena_printf(unit->memory, "%s[%s]", path, count) : path;
    report_note(unit->log, function->where, "add @copy(%s) to give the call its own copy%s",
                operand,
                function->is_durable
                    ? ""
                    : arena_printf(unit->memory, ", or @share(%s) if it outlives the call", path));
    if (count && target->kind == TYPE_CHAR)
        report_note(unit->log, function->where, "if '%s' is a string, add @copy(%s)", path, path);
    else if (!count && target->kind != TYPE_CHAR && !type_points_to_char(target))
        report_note(unit->log, function->where,
                    "that copies one object; for an array, add @copy(%s[COUNT])", path);
}

/* Returns the likeliest count for a copy of the parameter, or NULL for one object or a string. */
static const char *suggest_count(arena *memory, const c_function *code, guint position)
{
    const c_parameter *parameter = code->parameters->pdata[position];
    const c_parameter *length = find_length(code, position);
    const c_parameter *end = find_end(code, position);
    if (parameter->array_length)
        return parameter->array_length;
    if (end)
        return arena_printf(memory, "%s - %s", end->name, parameter->name);
    return length ? length->name : NULL;
}

void report_untagged_parameter(source_unit *unit, const annotated_function *function,
                               guint position)
{
    const c_function *code = function->code;
    const c_parameter *parameter = code->parameters->pdata[position];
    report_error(unit->log, parameter->where, "the caller may reuse '%s' before '%s' runs",
                 parameter->name, code->name);
    const c_parameter *previous = position > 0 ? code->parameters->pdata[position - 1] : NULL;
    if (previous && type_points_to_char(previous->type) && find_end(code, position - 1))
        report_note(
            unit->log, function->where,
            "@copy(%s[%s - %s]) covers it too; else add @share(%s), or @copy(%s) for a string",
            previous->name, parameter->name, previous->name, parameter->name, parameter->name);
    else
        advise(unit, function, parameter->name, parameter->type->target,
               suggest_count(unit->memory, code, position));
}

static const char *path_of_sibling(arena *memory, const char *path, const char *name)
{
    size_t owner = strlen(path);
    while (!strchr(".>", path[owner - 1]))
        owner--;
    return arena_printf(memory, "%.*s%s", (int)owner, path, name);
}

void report_untagged_member(source_unit *unit, const annotated_function *function,
                            const crossing *member, const c_member *length, bool is_in_union)
{
    report_error(unit->log, member->parameter->where,
                 "the caller may reuse what '%s' points to before '%s' runs", member->path,
                 function->code->name);
    const c_type *target = member->type->target;
    const char *count = length && member->type->kind != TYPE_ARRAY
                            ? path_of_sibling(unit->memory, member->path, length->name)
                            : NULL;
    bool is_odd_array = member->type->kind == TYPE_ARRAY && !type_points_to_char(target);
    advise(unit, function, member->path, is_in_union || is_odd_array ? NULL : target, count);
}

/* ---- Tags that name nothing ---- */

static const c_member *find_member(const c_record *record, spelling *search)
{
    FOR_EACH (const c_member, member, record->members) {
        if (g_str_equal(member->name, search->written))
            return member;
        spelling_consider(search, member->name);
        const c_member *nested = *member->name == '\0' && member->type->record
                                     ? find_member(member->type->record, search)
                                     : NULL;
        if (nested)
            return nested;
    }
    return NULL;
}

void report_idle_tag(source_unit *unit, const c_parameter *parameter, const ownership_tag *tag)
{
    const c_type *type = parameter->type;
    for (const char *at = tag->member; *at;) {
        const char *owner = arena_printf(unit->memory, "%s%.*s", parameter->name,
                                         (int)(at - tag->member), tag->member);
        bool is_arrow = *at == '-';
        const c_record *record = !is_arrow      ? type->record
                                 : type->target ? type->target->record
                                                : NULL;
        if (!record) {
            report_error(unit->log, tag->where, "'%s' is no %s", owner,
                         is_arrow ? "pointer to a struct" : "struct");
            return;
        }
        at += is_arrow ? 2 : 1;
        spelling search = {.written = arena_text(unit->memory, at, identifier_length(at))};
        const c_member *member = find_member(record, &search);
        if (!member) {
            report_error(unit->log, tag->where, "'%s' has no member '%s'%s", owner, search.written,
                         spelling_hint(unit->memory, &search));
            return;
        }
        at += strlen(search.written);
        type = member->type;
    }
    report_error(unit->log, tag->where,
                 "this tag would do nothing: what holds '%s%s' is not copied", parameter->name,
                 tag->member);
}
