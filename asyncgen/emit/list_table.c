/* `asyncgen list`, for people. */
#include "emit/listing.h"

enum { COLUMNS = 4 };

typedef struct {
    arena *memory;
    GPtrArray *cells; /* char: row after row */
    GString *out;
} table;

static void add_row(table *rows, const char *a, const char *b, const char *c, const char *d)
{
    const char *const cells[COLUMNS] = {a, b, c, d};
    for (size_t i = 0; i < COLUMNS; i++)
        g_ptr_array_add(rows->cells, (void *)listed_text(rows->memory, cells[i]));
}

/* Prints the rows, unless there is only the heading, and starts anew. */
static void flush(table *rows)
{
    long widths[COLUMNS] = {0};
    FOR_EACH (const char, cell, rows->cells)
        widths[cell_index % COLUMNS] = MAX(widths[cell_index % COLUMNS], g_utf8_strlen(cell, -1));
    if (rows->cells->len > COLUMNS) {
        g_string_append(rows->out, rows->out->len > 0 ? "\n" : "");
        FOR_EACH (const char, cell, rows->cells) {
            int padding = (int)(widths[cell_index % COLUMNS] - g_utf8_strlen(cell, -1)) + 2;
            if (cell_index % COLUMNS < COLUMNS - 1)
                g_string_append_printf(rows->out, "%s%*s", cell, padding, "");
            else
                g_string_append_printf(rows->out, "%s\n", *cell ? cell : "-");
        }
    }
    g_ptr_array_set_size(rows->cells, 0);
}

static const char *place(arena *memory, span where)
{
    return arena_printf(memory, "%s:%u", where.file->path, line_of(where));
}

static const char *arguments_of(arena *memory, const annotated_function *function)
{
    GString *text = g_string_new(NULL);
    const GPtrArray *crossings = listed_crossings(memory, function);
    FOR_EACH (const crossing, way, crossings) {
        g_string_append_printf(text, "%s%s", way_index > 0 ? ", " : "", way->path);
        if (way->count)
            g_string_append_printf(text, "[%s]", way->count);
        g_string_append_printf(text, ": %s", crossing_word(way));
    }
    return arena_adopt(memory, g_string_free(text, FALSE), g_free);
}

static const char *settings_of(arena *memory, const GPtrArray *settings)
{
    GString *text = g_string_new(NULL);
    FOR_EACH (const key_value, setting, settings)
        g_string_append_printf(text, "%s%s = %s", setting_index > 0 ? ", " : "", setting->key,
                               setting->value);
    return arena_adopt(memory, g_string_free(text, FALSE), g_free);
}

static void list_functions(const program *whole, table *rows)
{
    add_row(rows, "FUNCTION", "WHERE", "EXECUTOR", "ARGUMENTS");
    FOR_EACH (const source_unit, unit, whole->units) {
        FOR_EACH (const annotated_function, function, unit->functions) {
            if (function->is_defined)
                add_row(rows, function->code->name, place(whole->memory, function->code->where),
                        listed_executor(whole, function->executor),
                        arguments_of(whole->memory, function));
        }
    }
    flush(rows);
}

static void list_loops(const program *whole, table *rows)
{
    add_row(rows, "LOOP", "WHERE", "EXECUTOR", "REDUCE");
    FOR_EACH (const source_unit, unit, whole->units) {
        FOR_EACH (const annotated_function, loop, unit->loops) {
            if (loop->is_defined)
                add_row(rows, loop->async_name, place(whole->memory, loop->code->where),
                        loop->executor ? loop->executor : "parallel",
                        loop->loop->reducer ? loop->loop->reducer : "");
        }
    }
    flush(rows);
}

static void list_policies(const program *whole, table *rows)
{
    arena *memory = whole->memory;
    add_row(rows, "FUNCTION", "WHERE", "POLICY", "SETTINGS");
    FOR_EACH (const source_unit, unit, whole->units) {
        FOR_EACH (const annotated_function, function, unit->functions) {
            FOR_EACH (const function_policy, policy, function->policies)
                add_row(rows, function->code->name, place(memory, policy->where), policy->name,
                        policy->key ? arena_printf(memory, "key = %s", policy->key)
                                    : settings_of(memory, policy->settings));
        }
    }
    flush(rows);
}

static void list_executors(const program *whole, table *rows)
{
    const declared_executor *by_default = program_default_executor(whole);
    add_row(rows, "EXECUTOR", "WHERE", "DEFAULT", "SETTINGS");
    FOR_EACH (const declared_executor, executor, whole->executors)
        add_row(rows, executor->name, place(whole->memory, executor->where),
                executor == by_default ? "yes" : "no",
                settings_of(whole->memory, executor->settings));
    flush(rows);
}

static void list_jobs(const program *whole, table *rows)
{
    arena *memory = whole->memory;
    add_row(rows, "JOB", "WHERE", "SCHEDULE", "NEXT");
    FOR_EACH (const source_unit, unit, whole->units) {
        FOR_EACH (const scheduled_job, job, unit->jobs) {
            GPtrArray *firings = listed_firings(memory, job);
            FOR_EACH (char, firing, firings)
                g_strdelimit(firing, "T", ' '); /* easier to read than ISO 8601's letter */
            g_ptr_array_add(firings, NULL);
            add_row(rows, job->name, place(memory, job->code->where),
                    settings_of(memory, job->settings),
                    arena_adopt(memory, g_strjoinv(", ", (char **)firings->pdata), g_free));
        }
    }
    flush(rows);
}

static void list_listeners(const program *whole, table *rows)
{
    add_row(rows, "LISTENER", "WHERE", "EVENT", "ORDER");
    FOR_EACH (const source_unit, unit, whole->units) {
        FOR_EACH (const event_listener, listener, unit->listeners)
            add_row(rows, listener->code->name, place(whole->memory, listener->code->where),
                    listener->event,
                    listener->has_order ? arena_printf(whole->memory, "%d", listener->order) : "");
    }
    flush(rows);
}

const char *emit_table(const program *whole)
{
    table rows = {whole->memory, arena_list(whole->memory), g_string_new(NULL)};
    list_functions(whole, &rows);
    list_loops(whole, &rows);
    list_policies(whole, &rows);
    list_jobs(whole, &rows);
    list_listeners(whole, &rows);
    list_executors(whole, &rows);
    return arena_adopt(whole->memory, g_string_free(rows.out, FALSE), g_free);
}
