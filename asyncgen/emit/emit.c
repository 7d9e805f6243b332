/* Values for a source's generated files as a whole. */
#include "emit/emit.h"

#include "base/paths.h"
#include "base/words.h"
#include "emit/c_text.h"
#include "emit/emitter.h"

#include <string.h>

const char *output_path(arena *memory, const char *folder, const char *source,
                        const char *extension)
{
    const char *name = arena_printf(memory, "%s.async%s", path_stem(memory, source), extension);
    return g_str_equal(folder, ".") ? name : path_from(memory, folder, name);
}

/* An #include has no escapes, so some paths cannot be written in one. */
static const char *includable(const emitter *emit, const char *path)
{
    if (strpbrk(path, "\"\n\r") || strstr(path, "??"))
        report_error(emit->unit->log, NOWHERE,
                     "cannot #include '%s': its path holds a quote, a line break or '?\?'", path);
    return path;
}

/* The path becomes the file's __FILE__, which prefix maps must be able to match. */
static const char *path_to_include(const emitter *emit, const char *path)
{
    return emit->target->label || g_path_is_absolute(path)
               ? path_marked(emit->memory, path)
               : path_between(emit->memory, emit->target->folder, path);
}

static void describe_functions(const emitter *emit,
                               void (*describe)(const emitter *emit, scope *values,
                                                const annotated_function *function))
{
    GPtrArray *functions = scope_set_list(emit->file, "functions");
    GPtrArray *loops = scope_set_list(emit->file, "loops");
    const GPtrArray *entries = unit_entries(emit->unit);
    FOR_EACH (const annotated_function, function, entries) {
        if (function->is_defined)
            describe(emit, scope_append(emit->memory, function->loop ? loops : functions),
                     function);
    }
}

static void describe_proxy_uses(const emitter *emit)
{
    unique_list uses = scope_set_unique_list(emit->file, "proxy_uses");
    FOR_EACH (const c_file, file, emit->unit->files) {
        FOR_EACH (const c_reference, reference, file->references) {
            scope *use =
                reference->is_proxy ? scope_append_once(uses, "name", reference->name) : NULL;
            if (use)
                scope_set_flag(use, "is_own",
                               g_hash_table_contains(emit->unit->definitions, reference->name));
        }
    }
}

/* What has to come before the prototypes: in the header, and ahead of the user's source. */
static void describe_needs(const emitter *emit)
{
    unique_list headers = scope_set_unique_list(emit->file, "headers");
    unique_list header_tags = scope_set_unique_list(emit->file, "header_tags");
    unique_list early_tags = scope_set_unique_list(emit->file, "early_tags");
    bool has_bool = false, has_own_bool = false;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    const GPtrArray *entries = unit_entries(emit->unit);
    FOR_EACH (const annotated_function, function, entries) {
        const type_needs *needs = &function->code->needs;
        if (!function->is_defined)
            continue;
        has_bool |= needs->has_bool && function_is_exported(function);
        FOR_EACH (const char, tag, needs->tags) {
            scope_append_once(early_tags, "tag", tag);
            if (function_is_exported(function))
                scope_append_once(header_tags, "tag", tag);
        }
        FOR_EACH (c_header, header, needs->headers) {
            if (!function_is_exported(function) || !g_hash_table_add(seen, header))
                continue;
            const char *path =
                header->path ? path_to_include(emit, header->path) : header->spelling;
            scope *item = scope_append_once(headers, "path", includable(emit, path));
            if (item)
                scope_set_flag(item, "is_angled", header->is_angled);
            has_own_bool |= header->has_own_bool;
        }
    }
    scope_set_flag(emit->file, "has_bool", has_bool);
    scope_set_flag(emit->file, "has_own_bool", has_own_bool);
}

/* A macro that the parser never saw can be tested ahead of the source as well. That finds one which
 * the source undefines, and comes before any error that the difference causes. */
static bool is_testable_early(const source_unit *unit, const c_condition *condition)
{
    const char *name = condition->test + (*condition->test == '!');
    name += g_str_has_prefix(name, "defined ") ? strlen("defined ") : strlen(name);
    return is_identifier(name) && !g_hash_table_contains(unit->macros, name) &&
           condition->holds == (*condition->test == '!');
}

static void describe_condition(const emitter *emit, GPtrArray *list, const c_condition *condition)
{
    scope *values = scope_append(emit->memory, list);
    const char *remedy =
        strstr(condition->test, "__has_") && !strstr(condition->test, "__has_include")
            ? "its parser answers that for itself, so test a macro instead"
            : "give asyncgen the same compiler (--cc) and flags";
    scope_set_text(values, "test", condition->test);
    scope_set_flag(values, "holds", condition->holds);
    scope_set_text(
        values, "complaint",
        arena_printf(emit->memory,
                     "asyncgen and this compiler disagree on '%s' in %s, which bears on %s: %s",
                     condition->test, path_name(emit->memory, condition->extent.file->path),
                     condition->decides, remedy));
}

static void describe_conditions(const emitter *emit)
{
    GPtrArray *early = scope_set_list(emit->file, "early_conditions");
    GPtrArray *late = scope_set_list(emit->file, "conditions");
    FOR_EACH (const c_condition, condition, emit->unit->conditions) {
        if (is_testable_early(emit->unit, condition))
            describe_condition(emit, early, condition);
        describe_condition(emit, late, condition);
    }
}

/* Two sources may share a name, but not a public function. */
static const char *guard_of(const emitter *emit, const char *stem)
{
    const GPtrArray *entries = unit_entries(emit->unit);
    FOR_EACH (const annotated_function, function, entries) {
        if (function->is_defined && function_is_exported(function))
            return identifier_from(emit->memory,
                                   arena_printf(emit->memory, "%s_%s", stem, function->code->name));
    }
    return NULL;
}

static void digest_text(GChecksum *digest, const char *text)
{
    g_checksum_update(digest, (const guchar *)text, (gssize)strlen(text) + 1);
}

/* Comments, blanks and a byte order mark make no difference. */
static void digest_code(GChecksum *digest, const source_file *file)
{
    const char *at = file->text + (g_str_has_prefix(file->text, "\xEF\xBB\xBF") ? 3 : 0);
    for (const char *end = file->text + file->length, *next; at < end; at = next) {
        bool is_token = *at && strchr("/\"'", *at);
        next = is_token ? skip_token(at, end) : at + MAX(strcspn(at, "/\"' \t\r\n"), 1);
        if (!g_ascii_isspace(*at) && !(*at == '/' && next - at > 1))
            g_checksum_update(digest, (const guchar *)at, next - at);
    }
}

/* Tells two libraries' jobs.c apart, and is the same for copies of one source wherever they were
 * built. One that flags make define other things is another. */
static const char *digest_of(const emitter *emit)
{
    const source_unit *unit = emit->unit;
    g_autoptr(GChecksum) digest = g_checksum_new(G_CHECKSUM_SHA256);
    digest_text(digest, path_name(emit->memory, unit->path));
    const char *folder = path_folder(emit->memory, path_resolve(emit->memory, unit->path));
    FOR_EACH (const c_file, file, unit->files) {
        const char *path = path_resolve(emit->memory, file->source->path);
        if (g_str_equal(path_folder(emit->memory, path), folder)) /* others vary with the build */
            digest_code(digest, file->source);
    }
    FOR_EACH (const c_function, function, unit->own_functions)
        digest_text(digest, function->name);
    FOR_EACH (const scheduled_job, job, unit->jobs) {
        digest_text(digest, job->name);
        FOR_EACH (const key_value, setting, job->settings)
            digest_text(digest, setting->value);
    }
    FOR_EACH (const event_listener, listener, unit->listeners)
        digest_text(digest, listener->event);
    FOR_EACH (const declared_executor, executor, unit->executors)
        digest_text(digest, executor->name);
    return arena_printf(emit->memory, "%.16s", g_checksum_get_string(digest));
}

/* Equal sources in two folders each need one. Where the project lies must not show. */
static const char *anchor_of(const emitter *emit, const char *digest)
{
    const char *label = emit->target->label;
    if (!label)
        label =
            path_between(emit->memory, ".",
                         output_path(emit->memory, emit->target->folder, emit->unit->path, ".c"));
    g_autofree char *place = g_compute_checksum_for_string(G_CHECKSUM_SHA256, label, -1);
    return arena_printf(emit->memory, "%s_%.8s", digest, place);
}

/* Returns whether the source has an effect although no other file refers to it. */
static bool acts_by_itself(const source_unit *unit)
{
    bool has_functions = false,
         acts = unit->jobs->len + unit->listeners->len + unit->configurers->len > 0;
    FOR_EACH (const annotated_function, function, unit->functions) {
        has_functions |= function->is_defined;
        acts |= function->is_defined && function->is_durable;
    }
    FOR_EACH (const declared_executor, executor, unit->executors)
        acts |= !has_functions || executor->is_primary || executor->persists ||
                g_str_equal(executor->name, "taskExecutor");
    return acts;
}

static output_file *render_file(const emitter *emit, const char *template, const char *extension)
{
    arena *lasting = emit->unit->memory;
    const char *path = output_path(lasting, emit->target->folder, emit->unit->path, extension);
    scope_set_text(emit->file, "own_path", emit->target->label ? path : NULL);
    g_autoptr(GString) code = g_string_new(NULL);
    template_render(template, emit->file, code);
    if (g_str_equal(extension, ".c") && unit_uses_runtime(emit->unit) &&
        find_harmful_macros(emit, code->str))
        template_render(template, emit->file, g_string_truncate(code, 0));
    output_file *output = ARENA_NEW(lasting, output_file);
    output->path = path;
    output->text = wrap_lines(lasting, code->str);
    return output;
}

static emitter start_emitting(arena *memory, const source_unit *unit, const emit_target *target)
{
    scope *file = scope_new(memory);
    emitter emit = {
        unit,
        memory,
        target,
        file,
        scope_set_unique_list(file, "macros"),
        arena_adopt(memory, g_hash_table_new(NULL, NULL), (GDestroyNotify)g_hash_table_unref),
        NULL};
    scope_set_text(file, "source_name", path_name(memory, unit->path));
    scope_set_text(file, "guard", guard_of(&emit, path_stem(memory, unit->path)));
    describe_needs(&emit);
    return emit;
}

output_file *emit_header(const source_unit *unit, const emit_target *target)
{
    g_autoptr(arena) memory = arena_new();
    emitter emit = start_emitting(memory, unit, target);
    describe_functions(&emit, describe_signature);
    return render_file(&emit, "header.h.in", ".h");
}

void emit_unit(const source_unit *unit, const emit_target *target, GPtrArray *outputs)
{
    g_autoptr(arena) memory = arena_new();
    emitter emit = start_emitting(memory, unit, target);
    scope_set_text(emit.file, "source_path", includable(&emit, path_to_include(&emit, unit->path)));
    GPtrArray *visibilities = scope_set_list(emit.file, "open_visibilities");
    for (int i = 0; i < unit->open_visibilities; i++)
        scope_append(memory, visibilities);
    scope_set_flag(emit.file, "sets_packing", unit->sets_packing);
    emit.source_words = find_words(memory, unit->source->text);
    describe_conditions(&emit);
    describe_registration(&emit);
    describe_functions(&emit, describe_function);
    describe_proxy_uses(&emit);
    bool uses_runtime = unit_uses_runtime(unit);
    bool has_anchor = target->label ? acts_by_itself(unit) : target->wants_anchor && uses_runtime;
    scope_set_flag(emit.file, "uses_runtime", uses_runtime);
    bool registers = has_anchor || unit_registers(unit);
    const char *digest = registers ? digest_of(&emit) : NULL;
    scope_set_flag(emit.file, "registers", registers);
    scope_set_text(emit.file, "digest", digest);
    scope_set_text(emit.file, "anchor", has_anchor ? anchor_of(&emit, digest) : NULL);

    g_ptr_array_add(outputs, render_file(&emit, "header.h.in", ".h"));
    g_ptr_array_add(outputs, render_file(&emit, "source.c.in", ".c"));
    if (target->wants_anchor)
        g_ptr_array_add(outputs, render_file(&emit, "anchor.c.in", ".anchor.c"));
}
