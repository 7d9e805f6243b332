#include "emit/emit.h"

#include "base/paths.h"
#include "emit/c_text.h"
#include "emit/template.h"

#include <string.h>

typedef struct {
    const source_unit *unit;
    arena *memory;
    const char *folder;
    scope *file;
} emitter;

/** A list in the file's scope that takes each key once. */
typedef struct {
    GPtrArray *items;
    GHashTable *keys;
} unique_list;

static unique_list unique_list_new(const emitter *emit, const char *name)
{
    return (unique_list){scope_set_list(emit->file, name), arena_table(emit->memory)};
}

/* Returns the new item, in which `name` is the key; or NULL if the list has it already. */
static scope *append_once(const emitter *emit, unique_list list, const char *name, const char *key)
{
    if (!g_hash_table_add(list.keys, (void *)key))
        return NULL;
    scope *item = scope_append(emit->memory, list.items);
    scope_set_text(item, name, key);
    return item;
}

/* An #include has no escapes, so some paths cannot be written in one. */
static const char *includable(const emitter *emit, const char *path)
{
    if (strpbrk(path, "\"\n\r") || strstr(path, "??"))
        report_error(emit->unit->log, NOWHERE,
                     "cannot #include '%s': its path holds a quote, a line break or '?\?'", path);
    return path;
}

/* The executor's name stays readable in a linker's message. A digest keeps "a-b" from "a.b". */
static void describe_executor_symbol(const emitter *emit, scope *values, const char *name)
{
    const char *identifier = identifier_from(emit->memory, name);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, name, -1);
    scope_set_text(values, "executor_identifier", identifier);
    scope_set_text(values, "executor_digest",
                   g_str_equal(identifier, name) ? NULL
                                                 : arena_printf(emit->memory, "%.8s", digest));
}

static void describe_executors(const emitter *emit)
{
    unique_list declared = unique_list_new(emit, "executors");
    unique_list foreign = unique_list_new(emit, "foreign_executors");
    FOR_EACH (const declared_executor, executor, emit->unit->executors) {
        scope *values = append_once(emit, declared, "executor", executor->name);
        describe_executor_symbol(emit, values, executor->name);
        scope_set_text(values, "setting_count",
                       arena_printf(emit->memory, "%u", executor->settings->len));
        GPtrArray *settings = scope_set_list(values, "settings");
        FOR_EACH (const key_value, setting, executor->settings) {
            scope *item = scope_append(emit->memory, settings);
            scope_set_text(item, "key", setting->key);
            scope_set_text(item, "value", setting->value);
        }
    }
    const GPtrArray *uses = unit_executor_uses(emit->unit);
    FOR_EACH (const executor_use, use, uses) {
        if (!use->name || g_hash_table_contains(declared.keys, use->name))
            continue;
        scope *values = append_once(emit, foreign, "executor", use->name);
        if (values)
            describe_executor_symbol(emit, values, use->name);
    }

    GPtrArray *configurers = scope_set_list(emit->file, "configurers");
    FOR_EACH (const configurer, function, emit->unit->configurers) {
        scope *values = scope_append(emit->memory, configurers);
        scope_set_text(values, "name", function->code->name);
        scope_set_text(values, "number", arena_printf(emit->memory, "%u", configurers->len));
        describe_executor_symbol(emit, values, function->executor);
    }
    scope_set_flag(emit->file, "registers", declared.items->len + configurers->len > 0);
}

static const char *format_of(const crossing *way)
{
    if (way->kind == CROSS_STRING)
        return "STRING";
    switch (way->parameter->type->kind) {
    case TYPE_BOOL:
        return "BOOL";
    case TYPE_CHAR:
    case TYPE_SIGNED:
        return "SIGNED";
    case TYPE_UNSIGNED:
        return "UNSIGNED";
    case TYPE_REAL:
        return "REAL";
    case TYPE_POINTER:
        return "POINTER";
    default:
        return "OPAQUE";
    }
}

static bool is_copy(const crossing *way)
{
    return way->kind != CROSS_VALUE && way->kind != CROSS_SHARED;
}

static bool is_unassignable(const c_type *type)
{
    return type->kind == TYPE_RECORD && type->record->holds_const;
}

static void describe_parameter(arena *memory, scope *values, const crossing *way)
{
    const c_parameter *parameter = way->parameter;
    bool needs_memcpy = is_unassignable(parameter->type);
    scope_set_text(values, "parameter", parameter->name);
    scope_set_text(values, "declaration", declare(memory, parameter->spelling, parameter->name));
    scope_set_text(values, "type", declare(memory, parameter->spelling, ""));
    scope_set_text(values, "format", format_of(way));
    scope_set_text(values, "count", way->count);
    /* Such as text[strlen(text)], which must not be evaluated for NULL. */
    scope_set_flag(values, "count_reads_pointer",
                   way->count && strpbrk(way->count, "(*>[") &&
                       strstr(way->count, parameter->name));
    scope_set_flag(values, "by_assignment", !is_copy(way) && !needs_memcpy);
    scope_set_flag(values, "by_memcpy", needs_memcpy);
    scope_set_flag(values, "as_string", way->kind == CROSS_STRING);
    scope_set_flag(values, "as_chars", way->kind == CROSS_CHARS);
    scope_set_flag(values, "as_objects", way->kind == CROSS_OBJECTS);
}

/* Returns `name`, with underscores added until it is no parameter's. */
static const char *unused_name(arena *memory, const c_function *code, const char *name)
{
    FOR_EACH (const c_parameter, parameter, code->parameters) {
        if (g_str_equal(parameter->name, name))
            return unused_name(memory, code, arena_printf(memory, "%s_", name));
    }
    return name;
}

static void describe_result(arena *memory, scope *values, const annotated_function *function)
{
    const c_function *code = function->code;
    const char *result = unused_name(memory, code, "async_result");
    scope_set_text(values, "result", result);
    scope_set_flag(values, "returns_void", code->result->kind == TYPE_VOID);
    scope_set_flag(values, "returns_future", type_is_future(code->result));
    scope_set_flag(values, "returns_value", function_returns_value(function));
    scope_set_flag(values, "result_by_memcpy", is_unassignable(code->result));
    if (function_returns_value(function)) {
        scope_set_text(values, "result_declaration",
                       declare(memory, code->result_spelling, result));
        scope_set_text(values, "result_type", declare(memory, code->result_spelling, ""));
        scope_set_text(values, "result_pointer",
                       declare_pointer(memory, code->result_spelling, "out"));
    }
}

static void describe_function(const emitter *emit, scope *values,
                              const annotated_function *function)
{
    arena *memory = emit->memory;
    const c_function *code = function->code;
    bool is_proxied = function_is_proxied(function);
    scope_set_text(values, "name", code->name);
    scope_set_text(values, "async_name", function->async_name);
    scope_set_text(values, "frame", unused_name(memory, code, "async_frame"));
    scope_set_text(values, "draft", unused_name(memory, code, "async_draft"));
    scope_set_text(values, "visibility", code->visibility);
    scope_set_flag(values, "is_weak", code->traits & TRAIT_WEAK);
    scope_set_flag(values, "is_static", code->traits & TRAIT_STATIC);
    scope_set_flag(values, "is_proxied", is_proxied);
    scope_set_flag(values, "is_exported", function_is_exported(function));
    scope_set_flag(values, "lacks_prototype",
                   is_proxied && !(code->traits & TRAIT_DECLARED_BEFORE));
    scope_set_flag(values, "needs_context", code->needs.needs_context);
    scope_set_flag(values, "has_frame",
                   code->parameters->len > 0 || code->result->kind != TYPE_VOID);
    scope_set_text(values, "executor", function->executor);
    if (function->executor)
        describe_executor_symbol(emit, values, function->executor);
    describe_result(memory, values, function);

    bool copies = false;
    GPtrArray *parameters = scope_set_list(values, "parameters");
    FOR_EACH (const crossing, way, function->crossings) {
        describe_parameter(memory, scope_append(memory, parameters), way);
        copies |= is_copy(way);
    }
    scope_set_flag(values, "copies", copies);
    scope_set_text(values, "parameter_count", arena_printf(memory, "%u", parameters->len));
}

static void describe_functions(const emitter *emit)
{
    GPtrArray *functions = scope_set_list(emit->file, "functions");
    FOR_EACH (const annotated_function, function, emit->unit->functions) {
        if (function->is_defined)
            describe_function(emit, scope_append(emit->memory, functions), function);
    }
}

/* What has to come before the prototypes: in the header, and ahead of the user's source. */
static void describe_needs(const emitter *emit)
{
    unique_list headers = unique_list_new(emit, "headers");
    unique_list header_tags = unique_list_new(emit, "header_tags");
    unique_list early_tags = unique_list_new(emit, "early_tags");
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    FOR_EACH (const annotated_function, function, emit->unit->functions) {
        const type_needs *needs = &function->code->needs;
        if (!function->is_defined)
            continue;
        FOR_EACH (const char, tag, needs->tags) {
            append_once(emit, early_tags, "tag", tag);
            if (function_is_exported(function))
                append_once(emit, header_tags, "tag", tag);
        }
        FOR_EACH (c_header, header, needs->headers) {
            if (!function_is_exported(function) || !g_hash_table_add(seen, header))
                continue;
            const char *path = header->path ? path_between(emit->memory, emit->folder, header->path)
                                            : header->spelling;
            scope *item = append_once(emit, headers, "path", includable(emit, path));
            if (item)
                scope_set_flag(item, "is_angled", header->is_angled);
        }
    }
}

/* Two sources may share a name, but not a public function. */
static const char *guard_of(const emitter *emit, const char *stem)
{
    FOR_EACH (const annotated_function, function, emit->unit->functions) {
        if (function->is_defined && function_is_exported(function))
            return identifier_from(emit->memory,
                                   arena_printf(emit->memory, "%s_%s", stem, function->code->name));
    }
    return NULL;
}

static output_file *render_file(const emitter *emit, const char *template, const char *name)
{
    arena *lasting = emit->unit->memory;
    g_autoptr(GString) code = g_string_new(NULL);
    template_render(template, emit->file, code);
    output_file *output = ARENA_NEW(lasting, output_file);
    output->path = arena_adopt(lasting, g_build_filename(emit->folder, name, NULL), g_free);
    output->text = wrap_lines(lasting, code->str);
    return output;
}

void emit_unit(const source_unit *unit, const char *folder, GPtrArray *outputs)
{
    g_autoptr(arena) memory = arena_new();
    emitter emit = {unit, memory, folder, scope_new(memory)};
    const char *stem = path_stem(memory, unit->path);
    const char *header_name = arena_printf(memory, "%s.async.h", stem);
    scope_set_text(emit.file, "source_name", path_name(memory, unit->path));
    scope_set_text(emit.file, "source_path",
                   includable(&emit, path_between(memory, folder, unit->path)));
    scope_set_text(emit.file, "header_name", header_name);
    scope_set_text(emit.file, "guard", guard_of(&emit, stem));
    describe_executors(&emit);
    describe_functions(&emit);
    describe_needs(&emit);

    bool uses_runtime = unit->executors->len + unit->configurers->len > 0;
    FOR_EACH (const annotated_function, function, unit->functions)
        uses_runtime |= function->is_defined;
    scope_set_flag(emit.file, "uses_runtime", uses_runtime);

    g_ptr_array_add(outputs, render_file(&emit, "header.h.in", header_name));
    g_ptr_array_add(outputs,
                    render_file(&emit, "source.c.in", arena_printf(memory, "%s.async.c", stem)));
}
