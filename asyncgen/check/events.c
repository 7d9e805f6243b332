/* Events, and the listeners whose event is in sight. The linker, or `check`, sees to the others. */
#include "check/rules.h"

#include "base/words.h"

/* Returns why an event or a listener cannot have this signature, or NULL. */
static const char *find_obstacle(const c_function *code)
{
    if (code->result->kind != TYPE_VOID)
        return "it must return void";
    if (code->traits & TRAIT_VARIADIC)
        return "it is variadic";
    if (code->convention || (code->traits & TRAIT_ODD_CONVENTION))
        return "it has a calling convention of its own";
    FOR_EACH (const c_parameter, parameter, code->parameters) {
        if (parameter->is_va_list)
            return "it takes a va_list, which only one function can read";
    }
    return code->needs.problem;
}

static void check_event(source_unit *unit, const declared_event *event)
{
    const c_function *code = event->code;
    const char *obstacle = g_hash_table_contains(unit->definitions, code->name)
                               ? "it has a body, and asyncgen supplies that"
                           : code->traits & TRAIT_STATIC ? "it is static"
                           : g_hash_table_contains(unit->functions_by_name, code->name)
                               ? "it is @async; put that on its listeners"
                               : find_obstacle(code);
    if (obstacle)
        report_error(unit->log, code->where, "'%s' cannot be an @event: %s", code->name, obstacle);
}

void check_listener_fits(diagnostics *log, const event_listener *listener,
                         const declared_event *event)
{
    if (g_str_equal(listener->code->signature, event->code->signature))
        return;
    report_error(log, listener->code->where, "'%s' takes (%s), but its event gives (%s)",
                 listener->code->name, listener->code->signature, event->code->signature);
    report_note(log, event->code->where, "the event is here");
}

static void report_near_miss(source_unit *unit, const event_listener *listener)
{
    spelling search = {.written = listener->event};
    FOR_EACH (const declared_event, event, unit->events)
        spelling_consider(&search, event->code->name);
    if (g_hash_table_contains(unit->definitions, listener->event))
        report_error(unit->log, listener->where, "'%s' is a function of this file, not an @event",
                     listener->event);
    else if (search.nearest && unit_name_use(unit, listener->event) == NAME_FREE)
        report_error(unit->log, listener->where, "no event '%s' is declared%s", listener->event,
                     spelling_hint(unit->memory, &search));
}

static void check_listener(source_unit *unit, const event_listener *listener)
{
    const c_function *code = listener->code;
    const char *obstacle = find_obstacle(code);
    const declared_event *event = find_event(unit->events, listener->event);
    if (obstacle)
        report_error(unit->log, code->where, "'%s' cannot be a @listener: %s", code->name,
                     obstacle);
    else if (event)
        check_listener_fits(unit->log, listener, event);
    else
        report_near_miss(unit, listener);

    const annotated_function *function = g_hash_table_lookup(unit->functions_by_name, code->name);
    if (function)
        refuse_moves(unit, function, "other listeners get the same argument");
}

void check_events(source_unit *unit)
{
    FOR_EACH (const declared_event, event, unit->events)
        check_event(unit, event);
    FOR_EACH (const event_listener, listener, unit->listeners)
        check_listener(unit, listener);
}
