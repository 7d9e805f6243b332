/* Holds each copy against what the body does with it. */
#include "check/rules.h"

#include "base/words.h"
#include "check/advice.h"
#include "check/pointers.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    source_unit *unit;
    const flow *bodies;
    const annotated_function *function;
    const crossing *way;
    const GPtrArray *uses;
} copy_check;

static const char *by_whom(const copy_check *check, const pointer_use *use)
{
    return use->by ? arena_printf(check->unit->memory, "%s()", use->by) : "this";
}

static void advise_instead(const copy_check *check, const pointer_use *use,
                           const pointer_use *beyond)
{
    advise(check->unit, check->bodies, check->function, check->way, beyond);
    offer_trust(check->unit->log, use->where, check->way->path);
}

/* Returns what the body does with a path, but for what its @trust answers. */
static const GPtrArray *find_uses(const copy_check *check, const char *path)
{
    const GPtrArray *all = flow_uses(check->bodies, check->function->code->name, path);
    if (!check->function->trusted)
        return all;
    GPtrArray *left = arena_list(check->unit->scratch);
    FOR_EACH (pointer_use, use, all) {
        if (!is_trusted(check->function->trusted, use->by))
            g_ptr_array_add(left, use);
    }
    return left;
}

/* ---- Keeping, freeing and locking ---- */

static bool is_lost_with_call(const copy_check *check, const pointer_use *keep)
{
    const crossing *holder = keep->holder ? find_crossing(check->function, keep->holder) : NULL;
    return holder && crossing_is_copy(holder);
}

static bool report_ownership(const copy_check *check, const GPtrArray *uses)
{
    const char *path = check->way->path, *name = check->function->code->name;
    FOR_EACH (const pointer_use, use, uses) {
        if (use->kind == USE_FREE)
            report_error(check->unit->log, use->where,
                         "%s frees '%s', but '%s' gets a copy, which belongs to the call",
                         by_whom(check, use), path, name);
        else if (use->kind == USE_KEEP && !use->member && !is_lost_with_call(check, use))
            report_error(check->unit->log, use->where,
                         "'%s' keeps '%s' here, but gets a copy, which ends with the call", name,
                         path);
        else if (use->kind == USE_LOCK)
            report_error(check->unit->log, use->where,
                         "%s works on a copy of '%s', which no other thread has",
                         by_whom(check, use), path);
        else
            continue;
        advise_instead(check, use, NULL);
        return true;
    }
    return false;
}

/* A struct's copy has the pointers of the original, which are to the call's own copies. */
static bool report_kept_record(const copy_check *check)
{
    const crossing *way = check->way;
    FOR_EACH (const pointer_use, use, check->uses) {
        if (use->kind != USE_KEEP || !use->member || is_lost_with_call(check, use))
            continue;
        FOR_EACH (const crossing, member, way->members) {
            const char *inside =
                member->path + strlen(way->path) + strspn(member->path + strlen(way->path), "->.");
            if (!crossing_is_copy(member) ||
                !g_str_has_prefix(inside, use->member + (*use->member == '.')))
                continue;
            report_error(
                check->unit->log, use->where,
                "'%s' keeps '%s' in this struct, but gets a copy, which ends with the call",
                check->function->code->name, member->path);
            report_note(check->unit->log, use->where,
                        "copy it in the body; or tag it with @share(%s) if it outlives the struct",
                        member->path);
            offer_trust(check->unit->log, use->where, member->path);
            return true;
        }
    }
    return false;
}

/* ---- Reading beyond ---- */

static const amount *amount_of_count(const copy_check *check, const count_tree *count)
{
    arena *memory = check->unit->scratch;
    if (count->inside)
        return amount_of_count(check, count->inside);
    if (count->operation && *count->operation != '<') {
        const amount *a = amount_of_count(check, count->parts->pdata[0]);
        const amount *b = amount_of_count(check, count->parts->pdata[1]);
        return *count->operation == '*'
                   ? amount_multiply(memory, a, b)
                   : amount_add(memory, a, b, *count->operation == '+' ? 1 : -1);
    }
    const char *text = count->text ? count->text : "";
    if (g_ascii_isdigit(*text) && !strchr(text, '.'))
        return amount_of(memory, strtoll(text, NULL, 0));
    if (!find_parameter(check->function->code, arena_text(memory, text, identifier_length(text)),
                        &(guint){0}))
        return NULL;
    symbol *unknown = ARENA_NEW(memory, symbol);
    unknown->text = text;
    return amount_of_symbol(memory, unknown);
}

static bool has_array(const c_type *type)
{
    if (type->kind != TYPE_RECORD)
        return type->kind == TYPE_ARRAY && type->size > type->target->size;
    return type->record->holds_array;
}

static bool passes_object(const copy_check *check, const pointer_use *use, long long size)
{
    const c_type *target = check->way->type->target;
    const amount *end = use->end.high;
    if (use->is_trailing)
        return !amount_is_constant(end) || end->constant > size;
    if (amount_is_constant(end) && !(use->end.flags & RANGE_OPEN))
        return end->constant > size && !(use->end.flags & RANGE_LOOSE);
    if (use->stride >= size && !range_is_constant(use->start))
        return true;
    if (!amount_is_symbolic(end) || (use->end.flags & RANGE_LOOSE))
        return false;
    /* A length in bytes may be that of the part of a buffer that is in use. */
    return amount_divide(check->unit->scratch, end, size) || end->constant >= size ||
           is_any_address(target) || !has_array(target);
}

static bool passes_count(const copy_check *check, const pointer_use *use, long long size)
{
    arena *memory = check->unit->scratch;
    crossing_kind kind = check->way->kind;
    const amount *count = amount_of_count(check, check->way->arithmetic);
    const amount *copied =
        amount_add(memory, amount_of(memory, kind == CROSS_OBJECTS ? 0 : size), count, size);
    const amount *excess = amount_add(memory, use->end.high, copied, -1);
    bool may_count_back = !use->is_bulk && amount_has_signed_term(excess, count);
    return !(use->end.flags & RANGE_LOOSE) && !may_count_back &&
           amount_exceeds(memory, use->end.high, copied);
}

static bool reads_beyond(const copy_check *check, const pointer_use *use)
{
    const crossing *way = check->way;
    long long size = size_of_element(way->type->target);
    if (starts_before(use))
        return true;
    if (size <= 0)
        return false;
    return way->kind == CROSS_STRING ? passes_terminator(check->uses, use, way->where.file != NULL)
           : way->count              ? passes_count(check, use, size)
           : way->kind == CROSS_OBJECTS ? passes_object(check, use, size)
                                        : false;
}

/* The proxy would read that many times too much of the caller's memory. */
static bool counts_bytes(const copy_check *check, const pointer_use *use)
{
    const crossing *way = check->way;
    return way->count && size_of_element(way->type->target) > 1 &&
           amount_is_symbolic(use->end.high) &&
           amount_equals(use->end.high, amount_of_count(check, way->arithmetic));
}

static const char *describe_copy(const copy_check *check)
{
    const crossing *way = check->way;
    return way->kind == CROSS_STRING ? "which ends at its first zero"
           : way->count
               ? arena_printf(check->unit->memory, "which is %s[%s]", way->path, way->count)
               : "which is one object";
}

static bool report_reach(const copy_check *check)
{
    const crossing *way = check->way;
    FOR_EACH (const pointer_use, use, check->uses) {
        if (use->kind == USE_REACH && reads_beyond(check, use))
            report_error(check->unit->log, use->where, "%s reaches beyond the copy of '%s', %s",
                         by_whom(check, use), way->path, describe_copy(check));
        else if (use->kind == USE_GROW && way->kind == CROSS_STRING)
            report_error(
                check->unit->log, use->where,
                "%s may write beyond the copy of '%s', which has no room after its first zero",
                by_whom(check, use), way->path);
        else if (use->kind == USE_REACH && counts_bytes(check, use))
            report_error(check->unit->log, use->where,
                         "'%s' counts bytes here, but @copy(%s[%s]) copies that many elements",
                         way->count, way->path, way->count);
        else if (use->kind == USE_UNKNOWN && is_any_address(way->type->target) && use->by)
            report_error(
                check->unit->log, use->where,
                "%s may reach beyond the copy of '%s': most addresses are larger than a sockaddr",
                by_whom(check, use), way->path);
        else
            continue;
        advise_instead(check, use, use);
        return true;
    }
    return false;
}

/* A `char name[32]` that is read only as a string may well be given a shorter one. */
static bool report_declared_size(const copy_check *check)
{
    const crossing *way = check->way;
    const char *declared = declared_length(way);
    if (!declared || g_str_equal(declared, "1") ||
        (way->kind == CROSS_STRING && is_only_string(check->uses)))
        return false;
    const amount *count = way->count ? amount_of_count(check, way->arithmetic) : NULL;
    if (way->count && !(amount_is_constant(count) && count->constant < strtoll(declared, NULL, 10)))
        return false;
    report_error(check->unit->log, way->where,
                 "this would not copy the whole array; write @copy(%s[%s])", way->path, declared);
    offer_trust(check->unit->log, way->where, way->path);
    return true;
}

/* ---- The whole ---- */

static void warn_of_writes(const copy_check *check)
{
    const char *name = check->function->code->name;
    const c_type *target = check->way->type->target;
    bool is_const = target->is_const || (target->kind == TYPE_ARRAY && type_holds_const(target));
    bool may_write = has_use(check->uses, USE_WRITE) || has_use(check->uses, USE_CHANGE) ||
                     flow_is_partial(check->bodies, name);
    if (is_const || !may_write)
        return;
    report_warning(check->unit->log, check->way->where,
                   "the caller will not see what '%s' writes to its copy of '%s'; make it "
                   "const, or @share it",
                   name, check->way->path);
    offer_trust(check->unit->log, check->way->where, check->way->path);
}

static void check_crossing(copy_check check, const crossing *way)
{
    check.way = way;
    check.uses = find_uses(&check, way->path);
    bool is_reported = report_kept_record(&check);
    if (crossing_is_copy(way) && !is_reported) {
        const char *element = arena_printf(check.unit->scratch, "%s[0]", way->path);
        is_reported =
            report_ownership(&check, check.uses) ||
            (way->kind == CROSS_STRINGS && report_ownership(&check, find_uses(&check, element))) ||
            report_declared_size(&check) || report_reach(&check);
        if (!is_reported && way->where.file)
            warn_of_writes(&check);
    }
    FOR_EACH (const crossing, member, way->members) {
        if (!is_reported)
            check_crossing(check, member);
    }
}

void check_copies(source_unit *unit, const flow *bodies, const annotated_function *function)
{
    FOR_EACH (const crossing, way, function->crossings) {
        if (!is_trusted(function->trusted, way->path))
            check_crossing((copy_check){unit, bodies, function, NULL, NULL}, way);
    }
}
