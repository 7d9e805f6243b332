/* `asyncgen list --json`, for programs. */
#include "emit/listing.h"

#include <jansson.h>
#include <stdlib.h>

static json_t *text(const char *bytes)
{
    g_autofree char *valid = bytes ? g_utf8_make_valid(bytes, -1) : NULL;
    return valid ? json_string(valid) : NULL;
}

/* Adds an object with a name and a place to `array`, and then the members of `rest`. */
static void add_entry(json_t *array, const char *name, span where, json_t *rest)
{
    json_t *entry = json_pack("{s:o, s:o, s:I}", "name", text(name), "file", text(where.file->path),
                              "line", (json_int_t)line_of(where));
    json_object_update_new(entry, rest);
    json_array_append_new(array, entry);
}

static json_t *settings_of(const GPtrArray *settings)
{
    json_t *object = json_object();
    FOR_EACH (const key_value, setting, settings)
        json_object_set_new(object, setting->key, text(setting->value));
    return object;
}

static json_t *function_details(const program *whole, const annotated_function *function)
{
    json_t *arguments = json_array();
    const GPtrArray *crossings = listed_crossings(whole->memory, function);
    FOR_EACH (const crossing, way, crossings)
        json_array_append_new(arguments,
                              json_pack("{s:o, s:s, s:o*, s:s*, s:s*}", "name", text(way->path),
                                        "crosses", crossing_word(way), "count", text(way->count),
                                        "acquire", way->acquire, "dispose", way->dispose));
    json_t *policies = json_object();
    FOR_EACH (const function_policy, policy, function->policies)
        json_object_set_new(policies, policy->name + 1,
                            policy->key ? json_pack("{s:o}", "key", text(policy->key))
                                        : settings_of(policy->settings));
    return json_pack("{s:b, s:o, s:o, s:b, s:s*, s:o, s:o}", "durable", function->is_durable,
                     "executor", text(listed_executor(whole, function->executor)), "async_name",
                     text(function->async_name), "proxied", function_is_proxied(function), "drop",
                     function->drop, "arguments", arguments, "policies", policies);
}

static json_t *loop_details(const annotated_function *loop)
{
    return json_pack("{s:o, s:o?}", "executor", text(loop->executor ? loop->executor : "parallel"),
                     "reduce", text(loop->loop->reducer));
}

static json_t *job_details(const program *whole, const source_unit *unit, const scheduled_job *job)
{
    json_t *next = json_array();
    const GPtrArray *firings = listed_firings(whole->memory, job);
    FOR_EACH (const char, firing, firings)
        json_array_append_new(next, text(firing));
    return json_pack("{s:o?, s:o, s:o}", "executor",
                     text(listed_home(whole, unit, job->code, job->executor)), "settings",
                     settings_of(job->settings), "next", next);
}

static json_t *listener_details(const program *whole, const source_unit *unit,
                                const event_listener *listener)
{
    return json_pack("{s:o, s:o?, s:o?}", "event", text(listener->event), "executor",
                     text(listed_home(whole, unit, listener->code, NULL)), "order",
                     listener->has_order ? json_integer(listener->order) : NULL);
}

const char *emit_json(const program *whole)
{
    json_t *functions = json_array(), *jobs = json_array(), *listeners = json_array(),
           *executors = json_array(), *loops = json_array();
    FOR_EACH (const source_unit, unit, whole->units) {
        FOR_EACH (const annotated_function, function, unit->functions) {
            if (function->is_defined)
                add_entry(functions, function->code->name, function->code->where,
                          function_details(whole, function));
        }
        FOR_EACH (const annotated_function, loop, unit->loops) {
            if (loop->is_defined)
                add_entry(loops, loop->code->name, loop->code->where, loop_details(loop));
        }
        FOR_EACH (const scheduled_job, job, unit->jobs)
            add_entry(jobs, job->name, job->code->where, job_details(whole, unit, job));
        FOR_EACH (const event_listener, listener, unit->listeners)
            add_entry(listeners, listener->code->name, listener->code->where,
                      listener_details(whole, unit, listener));
    }
    const declared_executor *by_default = program_default_executor(whole);
    FOR_EACH (const declared_executor, executor, whole->executors)
        add_entry(executors, executor->name, executor->where,
                  json_pack("{s:b, s:o}", "default", executor == by_default, "settings",
                            settings_of(executor->settings)));

    json_auto_t *all =
        json_pack("{s:o, s:o, s:o, s:o, s:o}", "functions", functions, "loops", loops, "jobs", jobs,
                  "listeners", listeners, "executors", executors);
    return arena_printf(whole->memory, "%s\n",
                        (char *)arena_adopt(whole->memory, json_dumps(all, JSON_INDENT(2)), free));
}
