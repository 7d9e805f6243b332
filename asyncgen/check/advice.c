#include "check/advice.h"

#include "base/words.h"
#include "check/pointers.h"
#include "check/strings.h"

#include <string.h>

typedef struct {
    source_unit *unit;
    const flow *bodies;
    const annotated_function *function;
    const crossing *way;
    const GPtrArray *uses;
    span where;
    const char *verb;
    bool is_for_elements; /* the uses are those of an array's */
} advice;

/* ---- What is allowed ---- */

static bool can_share(const advice *on)
{
    return !on->function->is_durable;
}

static bool can_move(const advice *on)
{
    FOR_EACH (const event_listener, listener, on->unit->listeners) {
        if (listener->code == on->function->code)
            return false;
    }
    return can_share(on) && !find_policy(on->function, "@retry") && !on->way->is_in_union &&
           !on->is_for_elements && !strstr(on->way->path, "->") &&
           on->way->type->kind == TYPE_POINTER;
}

static bool can_copy(const advice *on, bool has_count)
{
    const c_type *type = on->way->type;
    if (on->way->is_in_union || (type->kind == TYPE_ARRAY && !type_points_to_char(type->target)))
        return false;
    return !find_copy_obstacle(on->unit, type->target, has_count) &&
           !type_holds_identity(type->target) && !is_any_address(type->target);
}

/* ---- What the code shows ---- */

static bool is_usable_count(const advice *on, const amount *count)
{
    for (guint i = 0; count && i < count->count; i++) {
        if (count->terms[i].coefficient < 0)
            return false;
        for (guint j = 0; j < MOST_FACTORS && count->terms[i].factors[j]; j++) {
            const char *text = count->terms[i].factors[j]->text;
            if (g_str_has_prefix(text, on->way->path) &&
                g_str_has_prefix(text + strlen(on->way->path), "[0]"))
                return false;
        }
    }
    return count && count->constant >= 0;
}

/* Bytes that are read as a struct may hold pointers, or be the start of something larger. */
static bool is_disguised(const advice *on, const pointer_use *reach)
{
    const c_type *as = reach->type, *target = on->way->type->target;
    return as && (as->record != target->record || as->kind != target->kind) &&
           (as->record || type_holds_pointer(as));
}

static const amount *count_of(const advice *on, const pointer_use *reach)
{
    const amount *count =
        amount_divide(on->unit->scratch, reach->end.high, size_of_element(on->way->type->target));
    return !reach->is_trailing && !is_disguised(on, reach) && !starts_before(reach) &&
                   is_usable_count(on, count)
               ? count
               : NULL;
}

/* Returns how many elements the body reads, if it shows that and does nothing else. */
static const amount *find_count(const advice *on)
{
    const amount *most = NULL;
    bool is_sure = false;
    FOR_EACH (const pointer_use, use, on->uses) {
        const amount *count = use->kind == USE_REACH ? count_of(on, use) : NULL;
        if (!count || (use->end.flags & (RANGE_LOOSE | RANGE_OPEN | RANGE_MAY_STOP)))
            return NULL;
        /* An element that is read by its index need not be the last, and a count that
         * only some calls use need not hold for the others. */
        bool shows_size = (amount_is(count, 1) || use->is_bulk) && !use->is_conditional;
        if (!most || (amount_is(most, 1) && !amount_is(count, 1)) ||
            amount_exceeds(on->unit->scratch, count, most)) {
            most = count;
            is_sure = shows_size;
        } else if (amount_equals(count, most)) {
            is_sure |= shows_size;
        } else if (!amount_is(count, 1) && !amount_exceeds(on->unit->scratch, most, count)) {
            return NULL;
        }
    }
    return is_sure ? most : NULL;
}

static const char *copy_tag(const advice *on, const char *count)
{
    return count ? arena_printf(on->unit->memory, "@copy(%s[%s])", on->way->path, count)
                 : arena_printf(on->unit->memory, "@copy(%s)", on->way->path);
}

static bool advise_copy(const advice *on)
{
    const c_type *target = on->way->type->target;
    if (on->way->type->kind != TYPE_POINTER ||
        flow_is_partial(on->bodies, on->function->code->name))
        return false;
    if (target->kind == TYPE_CHAR && is_only_string(on->uses) && has_use(on->uses, USE_STRING) &&
        can_copy(on, false)) {
        report_note(on->unit->log, on->where, "%s %s: the body reads it only as a string", on->verb,
                    copy_tag(on, NULL));
        return true;
    }
    /* Of one object that may change, the body may want the latest; one that has pointers needs
     * more. */
    const amount *count = find_count(on);
    bool is_one = amount_is(count, 1);
    if (!count || type_holds_pointer(target) ||
        (is_one && (!target->is_const || size_of_element(target) == 1)) || !can_copy(on, !is_one))
        return false;
    const char *declared = declared_length(on->way);
    const char *text = declared && amount_is_constant(count) ? declared
                       : is_one                              ? NULL
                                                             : amount_text(on->unit->memory, count);
    report_note(on->unit->log, on->where, "%s %s: the body reads no more than that", on->verb,
                copy_tag(on, text));
    return true;
}

static bool frees_members(const advice *on)
{
    const c_record *record = on->way->type->target->record;
    for (guint i = 0; record && i < record->members->len; i++) {
        const c_member *member = record->members->pdata[i];
        const char *path = arena_printf(on->unit->scratch, "%s->%s", on->way->path, member->name);
        const GPtrArray *uses = flow_uses(on->bodies, on->function->code->name, path);
        if (has_use(uses, USE_FREE) ||
            (type_is_data_pointer(member->type) && has_use(uses, USE_CHANGE)))
            return true;
    }
    return false;
}

/* What holds pointers may need more than `by` does: to be unlinked, or to have those let go of. */
static bool is_whole_cleanup(const advice *on, const char *by, bool is_own)
{
    const c_type *target = on->way->type->target;
    bool holds_pointer = type_holds_pointer(target) && !type_is_identity(target),
         is_changed = false;
    FOR_EACH (const pointer_use, use, on->uses) {
        holds_pointer |= use->kind == USE_REACH && is_disguised(on, use);
        is_changed |=
            (use->kind == USE_CHANGE || use->kind == USE_WRITE) && g_strcmp0(use->by, by) != 0;
    }
    return !holds_pointer || (is_own && !is_changed);
}

static void offer(const advice *on, const char *tag, const char *condition)
{
    bool may_miss_writes = g_str_has_prefix(tag, "@copy") && has_use(on->uses, USE_CHANGE);
    report_note(on->unit->log, on->where, "  %s, if %s%s", tag, condition,
                may_miss_writes ? ", and the caller need not see what is written to it" : "");
}

static void advise_on_free(const advice *on, const pointer_use *freed)
{
    const char *path = on->way->path, *by = freed->by;
    diagnostics *log = on->unit->log;
    if (!can_move(on)) {
        report_note(log, on->where,
                    "it cannot be moved here, so leave freeing '%s' to the caller%s", path,
                    can_share(on)
                        ? arena_printf(on->unit->memory,
                                       "; or %s @share(%s), which leaks it if the body never runs",
                                       on->verb, path)
                        : "");
        return;
    }
    bool is_own = g_hash_table_contains(on->unit->definitions, by);
    const library_function *known = is_own ? NULL : find_library_function(by, CALLEE_STANDARD);
    bool takes_one = known && g_strcmp0(known->arguments, "f") == 0;
    bool is_fit = range_is(freed->start, 0) && (is_own ? !g_str_equal(by, on->function->code->name)
                                                       : takes_one && !frees_members(on));
    if (is_fit && !freed->is_conditional && is_whole_cleanup(on, by, is_own)) {
        report_note(log, on->where, "%s @move(%s, %s): the body frees it", on->verb, path, by);
        return;
    }
    report_note(log, on->where, "the body frees it, so %s one of these:", on->verb);
    offer(on, arena_printf(on->unit->memory, "@move(%s, %s)", path, is_fit ? by : "FUNCTION"),
          "the body always owns it, and that function alone cleans it up");
    offer(on, arena_printf(on->unit->memory, "@share(%s)", path),
          "it may leak when the body never runs");
}

/* ---- The choice ---- */

/* Returns a count that the code, or else a name, suggests; or NULL. */
static const char *guess_count(const advice *on, const pointer_use *beyond)
{
    arena *memory = on->unit->memory;
    const amount *best = beyond ? count_of(on, beyond) : NULL;
    FOR_EACH (const pointer_use, use, on->uses) {
        const amount *count = use->kind == USE_REACH && use->is_bulk ? count_of(on, use) : NULL;
        if (amount_is_symbolic(count) &&
            (!amount_is_symbolic(best) || amount_exceeds(memory, count, best)))
            best = count;
    }
    if (best && !amount_is(best, 1) && (!beyond || beyond->is_bulk))
        return amount_text(memory, best);
    return suggest_count(memory, on->function->code, on->way);
}

/* Returns whether nothing speaks against its being one object, one string, or one list of them. */
static bool may_be_one(const advice *on)
{
    const c_type *target = on->way->type->target;
    bool has_end = target->kind == TYPE_CHAR || type_points_to_char(target);
    FOR_EACH (const pointer_use, use, on->uses) {
        if (use->kind == USE_GROW)
            return false;
        if (use->kind == USE_REACH && (has_end ? passes_terminator(on->uses, use, true)
                                               : use->stride >= size_of_element(target)))
            return false;
    }
    const char *declared = declared_length(on->way);
    return (!declared || g_str_equal(declared, "1")) && can_copy(on, false);
}

static void offer_copies(const advice *on, const pointer_use *beyond)
{
    const c_type *type = on->way->type, *target = type->target;
    if (!beyond && may_be_one(on))
        offer(on, copy_tag(on, NULL),
              target->kind == TYPE_CHAR ? "it is a string"
              : type_points_to_char(target)
                  ? (type->kind == TYPE_ARRAY ? "each is a string or NULL"
                                              : "it is a list of strings that ends in NULL")
              : type_holds_pointer(target)
                  ? "it points to one object, and its own pointers get tags too"
                  : "it points to one object");
    if (can_copy(on, true) && type->kind == TYPE_POINTER) {
        const char *count = guess_count(on, beyond);
        offer(on, copy_tag(on, count && g_strcmp0(count, on->way->count) != 0 ? count : "COUNT"),
              size_of_element(target) == 1 ? "it points to that many bytes"
                                           : "it points to that many elements");
    }
}

static bool is_sized_in_bytes(const advice *on)
{
    const c_type *target = on->way->type->target;
    FOR_EACH (const pointer_use, use, on->uses) {
        const amount *end = use->end.high;
        if (use->kind == USE_REACH && !amount_is_constant(end) &&
            (use->is_trailing ||
             (end && !amount_divide(on->unit->scratch, end, size_of_element(target)))))
            return true;
    }
    return is_any_address(target);
}

static void advise_choice(const advice *on, const pointer_use *beyond)
{
    arena *memory = on->unit->memory;
    const char *path = on->way->path;
    const c_type *target = on->way->type->target;
    if (is_sized_in_bytes(on) && !find_copy_obstacle(on->unit, target, true) &&
        !type_holds_pointer(target)) {
        report_note(
            on->unit->log, on->where,
            "its size is in bytes, which only a 'const void *' can be copied by: "
            "declare it as that, and copy it with a count%s",
            can_share(on)
                ? arena_printf(memory, "; or %s @share(%s) if it outlives the call", on->verb, path)
                : "");
        return;
    }
    bool may_copy = can_copy(on, true) || can_copy(on, false);
    if (!may_copy && !can_share(on)) {
        report_note(on->unit->log, on->where,
                    "it cannot be copied, so a stored call cannot take it; pass a name or an id");
        return;
    }
    bool may_move = can_move(on) && !target->is_const && has_use(on->uses, USE_CHANGE);
    if (!may_copy && !may_move) {
        report_note(on->unit->log, on->where,
                    "%s @share(%s), and keep it until the call has ended: it cannot be copied",
                    on->verb, path);
        return;
    }
    report_note(on->unit->log, on->where,
                "the code does not tell which tag is right, so %s one of these:", on->verb);
    if (can_share(on))
        offer(on, arena_printf(memory, "@share(%s)", path),
              "the caller keeps it until the call has ended");
    offer_copies(on, beyond);
    if (may_move)
        offer(on, arena_printf(memory, "@move(%s, FUNCTION)", path),
              "the body takes it over, and that function frees it");
}

/* ---- The whole ---- */

/* A tag on a prototype uses that one's names, and a note has the definition's. */
static span place_for_tag(const annotated_function *function)
{
    const c_function *declaration = function->declaration;
    FOR_EACH (const c_parameter, parameter, function->code->parameters) {
        guint position;
        if (declaration && !(find_parameter(declaration, parameter->name, &position) &&
                             position == parameter_index))
            return function->code->where;
    }
    return function->where;
}

static const char *find_reason_to_share(const advice *on)
{
    const c_type *target = on->way->type->target;
    if (type_is_identity(target) || target->is_atomic || target->is_volatile)
        return "a copy could not stand in for it";
    return has_use(on->uses, USE_LOCK) ? "the body synchronises on it"
           : has_use(on->uses, USE_WRITE)
               ? "the caller would not see what the body writes to a copy"
               : NULL;
}

static void mention_serial(const advice *on)
{
    const c_type *target = on->way->type->target;
    bool is_written =
        has_use(on->uses, USE_WRITE) || (has_use(on->uses, USE_CHANGE) && !target->is_const);
    bool is_guarded = has_use(on->uses, USE_LOCK) || type_holds_identity(target) ||
                      find_policy(on->function, "@serial");
    /* As a key, a pointer to char would stand for its text. */
    if (is_written && !is_guarded && can_share(on) && on->way->type == on->way->parameter->type)
        report_note(on->unit->log, on->where,
                    "if several calls share it, add @serial(%s%s) too, so that they take turns",
                    target->kind == TYPE_CHAR ? "(void *)" : "", on->way->path);
}

void advise(source_unit *unit, const flow *bodies, const annotated_function *function,
            const crossing *way, const pointer_use *beyond)
{
    advice on = {unit,
                 bodies,
                 function,
                 way,
                 flow_uses(bodies, function->code->name, way->path),
                 way->where.file ? way->where : place_for_tag(function),
                 way->where.file ? "write" : "add",
                 false};
    if (way->type->kind == TYPE_ARRAY || way->kind == CROSS_STRINGS) {
        const char *element = arena_printf(unit->scratch, "%s[0]", way->path);
        const GPtrArray *uses = way->type->kind == TYPE_ARRAY
                                    ? on.uses
                                    : flow_uses(bodies, function->code->name, element);
        on.is_for_elements = has_use(uses, USE_FREE) || has_use(uses, USE_KEEP);
        on.uses = on.is_for_elements ? uses : on.uses;
    }
    const pointer_use *freed = find_use(on.uses, USE_FREE), *kept = find_use(on.uses, USE_KEEP);
    const char *reason = find_reason_to_share(&on);
    if (freed && freed->by) {
        advise_on_free(&on, freed);
    } else if (kept && !kept->member && !can_share(&on)) {
        report_note(unit->log, on.where, "have the body keep a copy of its own");
    } else if (kept && !kept->member) {
        report_note(unit->log, on.where,
                    "the body keeps it, so %s @share(%s) if it outlives that too; else have the "
                    "body keep a copy of its own, or clear the pointer before it returns",
                    on.verb, way->path);
    } else if (reason && can_share(&on) && !beyond) {
        report_note(unit->log, on.where, "%s @share(%s), and keep it until the call has ended: %s",
                    on.verb, way->path, reason);
    } else if (!advise_copy(&on)) {
        advise_choice(&on, beyond);
    }
    if (!freed && !kept)
        mention_serial(&on);
}
