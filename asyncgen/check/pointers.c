#include "check/pointers.h"

#include "base/words.h"

#include <string.h>

bool is_shared_by_type(const source_unit *unit, const c_type *type)
{
    if (type->kind == TYPE_ARRAY)
        return is_shared_by_type(unit, type->target);
    if (type->kind != TYPE_POINTER)
        return false;
    if (type_points_to_record(type, "async_group")) /* its end waits for the call */
        return true;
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
    if (type_is_identity(target))
        return "a copy of a lock or a stream does not work";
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

long long size_of_element(const c_type *target)
{
    return target->kind == TYPE_VOID ? 1 : target->size;
}

bool is_any_address(const c_type *target)
{
    return target->record && g_str_equal(target->record->tag, "sockaddr");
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
