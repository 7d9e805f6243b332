/* A stored call may run in another process, so all that it needs must be copied data. */
#include "check/rules.h"

enum { MOST_FIELDS = 10000 };

/* Returns why values of the type cannot be written down, or NULL. Adds to `*fields`. */
static const char *find_in_type(const c_type *type, int *fields)
{
    if (++*fields > MOST_FIELDS)
        return "has more than 10000 members";
    if (type_holds_function(type))
        return "is or holds a function pointer";
    if (type->is_variable_length)
        return "is a variable-length array";
    if (type->kind == TYPE_ARRAY)
        return find_in_type(type->target, fields);
    if (type->kind != TYPE_RECORD)
        return NULL;
    if (type->record->has_flexible_array)
        return "ends in a flexible array";
    if (type->record->is_opaque && type->record->holds_pointer)
        return "has a pointer beside a bit-field or an unnamed member";
    FOR_EACH (const c_member, member, type->record->members) {
        const char *obstacle = find_in_type(member->type, fields);
        if (obstacle)
            return obstacle;
    }
    return NULL;
}

static const char *find_in_crossing(const crossing *way, int *fields)
{
    if (way->kind == CROSS_SHARED || way->dispose)
        return way->kind == CROSS_SHARED  ? "is shared"
               : way->kind == CROSS_MOVED ? "is moved"
                                          : "is retained";
    if (way->kind == CROSS_END || (way->kind == CROSS_EACH && way->count))
        return way->kind == CROSS_END ? "points into another argument" : "is copied only in part";
    if (way->kind == CROSS_OBJECTS && way->type->target->kind != TYPE_RECORD &&
        type_holds_pointer(way->type->target))
        return "holds shared pointers";
    return find_in_type(way->kind == CROSS_OBJECTS ? way->type->target : way->type, fields);
}

static const char *find_obstacle(arena *memory, const GPtrArray *crossings, int *fields)
{
    FOR_EACH (const crossing, way, crossings) {
        const char *obstacle = find_in_crossing(way, fields);
        if (obstacle)
            return arena_printf(memory, "'%s' %s", way->path, obstacle);
        if ((obstacle = find_obstacle(memory, way->members, fields)))
            return obstacle;
    }
    return NULL;
}

void require_storage(diagnostics *log, const annotated_function *function,
                     const declared_executor *executor)
{
    if (!function->unstorable || (!function->is_durable && !(executor && executor->persists)))
        return;
    report_error(log, function->code->where, "calls of '%s' cannot be stored: %s",
                 function->code->name, function->unstorable);
    if (!function->is_durable)
        report_note(log, executor->where, "its executor has reject = persist");
}

void check_storage(source_unit *unit, annotated_function *function)
{
    function->unstorable = function->code->result->kind != TYPE_VOID
                               ? "it returns something, and nobody would be there to take it"
                               : find_obstacle(unit->memory, function->crossings, &(int){0});
    require_storage(unit->log, function, unit_find_executor(unit, function->executor));
}
