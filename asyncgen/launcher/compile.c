#include "launcher/compile.h"

#include "base/paths.h"
#include "base/words.h"
#include "launcher/mend.h"
#include "launcher/precompiled.h"
#include "launcher/survey.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* An include folder of this name gets a lasting copy of each generated header. */
static const char editor_folder[] = ".asyncgen";

static bool run_generator(const compile_plan *plan, const char *mode, const char *source,
                          const char *folder, const char *errors)
{
    arena *memory = plan->work->memory;
    GPtrArray *words = arena_list(memory);
    ADD_WORDS(words, installed_path(memory, "generator"), mode, "--cc",
              quote_words(memory, plan->given->compiler), "-o", folder, source);
    if (plan->warnings_are_errors && !errors)
        ADD_WORDS(words, "-Werror");
    ADD_WORDS(words, "--");
    return workspace_add_arguments(plan->work, words, plan->given->flags,
                                   plan->given->has_response_file) &&
           workspace_run(plan->work, words, NULL, errors) == 0;
}

static void add_temporary(const compile_plan *plan, const char *path, const GPtrArray *origins)
{
    temporary_file *added = ARENA_NEW(plan->work->memory, temporary_file);
    *added = (temporary_file){path, origins};
    g_ptr_array_add(plan->temporaries, added);
}

/* ---- Generated headers ---- */

static void copy_for_editors(const compile_plan *plan, const char *name, const char *path)
{
    arena *memory = plan->work->memory;
    FOR_EACH (const char, folder, plan->given->folders) {
        const char *copy = path_from(memory, folder, name);
        g_autofree char *text = NULL;
        if (g_str_equal(path_name(memory, folder), editor_folder) && !strstr(name, "..") &&
            g_file_get_contents(path, &text, NULL, NULL) &&
            g_mkdir_with_parents(path_folder(memory, copy), 0777) == 0)
            g_file_set_contents_full(copy, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0666, NULL);
    }
}

/* Returns a new include folder, deep enough that each ".." in the name stays in the workspace. */
static const char *make_include_folder(const compile_plan *plan, const char *name)
{
    g_autoptr(GString) folder = g_string_new(NULL);
    g_string_printf(folder, "header-%u/", g_hash_table_size(plan->headers));
    for (const char *at = name; (at = strstr(at, "../")); at++)
        g_string_append(folder, "up/");
    const char *path = workspace_path(plan->work, g_string_append_c(folder, '.')->str);
    return path ? path_folder(plan->work->memory, path) : NULL;
}

static bool make_header(const compile_plan *plan, const wanted_header *wanted)
{
    workspace *work = plan->work;
    arena *memory = work->memory;
    const char *rival = g_hash_table_lookup(plan->headers, wanted->name);
    if (rival && !g_str_equal(path_resolve(memory, rival), path_resolve(memory, wanted->source)))
        report_error(
            work->log, NOWHERE,
            "in this command, '%s' stands for both '%s' and '%s'; include one by a longer path",
            wanted->name, rival, wanted->source);
    if (rival || g_path_is_absolute(wanted->name))
        return !diagnostics_failed(work->log);

    const char *folder = make_include_folder(plan, wanted->name),
               *errors = workspace_path(work, "errors");
    if (!folder || !errors)
        return false;
    g_hash_table_insert(plan->headers, (void *)wanted->name, (void *)wanted->source);
    const char *path = path_from(memory, folder, wanted->name);
    /* Its warnings are for the source's own compile. */
    if (!run_generator(plan, "--launcher-header", wanted->source, path_folder(memory, path),
                       errors)) {
        g_autofree char *said = NULL;
        fputs(g_file_get_contents(errors, &said, NULL, NULL) ? said : "", stderr);
        return false;
    }
    ADD_WORDS(plan->given->first, "-iquote", folder, "-I", folder);
    ADD_WORDS(plan->given->last, arena_printf(memory, "-ffile-prefix-map=%s/=", folder));
    copy_for_editors(plan, wanted->name, path);

    survey origin =
        survey_source(work, plan->given, wanted->source, path_folder(memory, wanted->source));
    add_temporary(plan, path, origin.files);
    return true;
}

/* ---- Sources ---- */

/* Returns a name for the source that is the same in any checkout of the project. */
static const char *label_of(const compile_plan *plan, const char *path)
{
    const char *label = path_between(plan->work->memory, ".", path);
    FOR_EACH (const char, map, plan->given->prefix_maps) {
        const char *old = strchr(map, '=') + 1;
        size_t length = strcspn(old, "=");
        if (*path == '/' && strncmp(path, old, length) == 0)
            label = path + length;
    }
    return label;
}

/* The compiler derives the names of its outputs from the source's, so it gets a file of that name.
 * That only includes the generated one, since clang records a checksum of it. */
static bool substitute(compile_plan *plan, const input *source, const char *path)
{
    workspace *work = plan->work;
    arena *memory = work->memory;
    const char *stub = workspace_path(
        work, arena_printf(memory, "source-%u/%s", plan->generated->len, path_name(memory, path)));
    const char *folder = stub ? path_folder(memory, stub) : NULL;
    const char *mode = arena_printf(memory, "--launcher-source=%s", label_of(plan, path));
    if (!stub || !run_generator(plan, mode, path, folder, NULL))
        return false;
    const char *name = arena_printf(memory, "%s.async.c", path_stem(memory, path));
    const char *generated = path_from(memory, folder, name);
    if (!g_file_test(generated, G_FILE_TEST_EXISTS))
        return true; /* it needs no generated code after all */

    GPtrArray *original = arena_list(memory);
    ADD_WORDS(original, path);
    add_temporary(plan, generated, original);
    add_temporary(plan, stub, original);
    ADD_WORDS(plan->generated, generated);
    ADD_WORDS(plan->given->last, arena_printf(memory, "-ffile-prefix-map=%s/=", folder));
    plan->given->words->pdata[source->position] = (void *)stub;
    const char *text =
        arena_printf(memory,
                     "#ifndef __cplusplus\n#include \"%s\"\n#else\n#error \"asyncgen reads "
                     "annotations only in C, but this source is compiled as C++\"\n#endif\n",
                     name);
    return workspace_write(work, stub, text, strlen(text));
}

/* A pipe can be read only once. Returns the path of a copy, which the compiler gets in its place.
 */
static const char *copy_pipe(const compile_plan *plan, const input *source)
{
    bool is_standard = g_str_equal(source->name, "-");
    g_autoptr(GIOChannel) pipe = is_standard ? g_io_channel_unix_new(STDIN_FILENO)
                                             : g_io_channel_new_file(source->name, "r", NULL);
    g_autofree char *text = NULL;
    size_t length = 0;
    if (!pipe || g_io_channel_set_encoding(pipe, NULL, NULL) != G_IO_STATUS_NORMAL ||
        g_io_channel_read_to_end(pipe, &text, &length, NULL) != G_IO_STATUS_NORMAL) {
        report_error(plan->work->log, NOWHERE, "cannot read '%s'", source->name);
        return NULL;
    }
    arena *memory = plan->work->memory;
    const char *copy =
        workspace_path(plan->work, arena_printf(memory, "input-%u/%s", source->position,
                                                path_name(memory, source->name)));
    if (!workspace_write(plan->work, copy, text, length))
        return NULL;
    if (!is_standard)
        plan->given->words->pdata[source->position] = (void *)copy;
    return !is_standard || freopen(copy, "r", stdin) ? copy : NULL;
}

static bool is_pipe(const char *name)
{
    struct stat file;
    return g_str_equal(name, "-") || (stat(name, &file) == 0 && S_ISFIFO(file.st_mode));
}

static bool prepare_source(compile_plan *plan, const input *source)
{
    arena *memory = plan->work->memory;
    bool is_piped = is_pipe(source->name);
    const char *path = is_piped ? copy_pipe(plan, source) : source->name;
    if (!path)
        return false;
    survey found = survey_source(plan->work, plan->given, path, path_folder(memory, source->name));
    plan->uses_runtime |= found.includes_runtime && source->kind != INPUT_HEADER;
    if (is_piped && found.is_annotated) { /* the copy has other neighbours */
        ADD_WORDS(plan->given->first, "-iquote", ".");
        ADD_WORDS(plan->given->flags, "-iquote", ".");
    }
    FOR_EACH (const wanted_header, wanted, found.headers) {
        if (!make_header(plan, wanted))
            return false;
    }
    /* Only so does gcc record what a precompiled header is made from. */
    if (found.is_annotated && source->kind == INPUT_HEADER && !plan->given->writes_depfile)
        ADD_WORDS(plan->given->last, "-MD", "-MF", workspace_path(plan->work, "dependencies"));
    bool is_ours = g_str_has_suffix(path, ".async.c");
    return !found.is_annotated || is_ours || source->kind != INPUT_C ||
           plan->given->stage == STAGE_DEPENDENCIES || substitute(plan, source, path);
}

/* Generated files include the user's by marked paths. This makes __FILE__ and the debug information
 * what they would have been, also under the user's own maps. */
static void unmark_paths(const compile_plan *plan)
{
    arena *memory = plan->work->memory;
    const char *mark = path_marked(memory, "");
    ADD_WORDS(plan->given->last, arena_printf(memory, "-ffile-prefix-map=%s=", mark));
    FOR_EACH (const char, map, plan->given->prefix_maps) {
        const char *old = strchr(map, '=') + 1;
        if (*old != '/')
            ADD_WORDS(plan->given->last,
                      arena_printf(memory, "%.*s%s%s", (int)(old - map), map, mark, old));
    }
}

bool compile_prepare(compile_plan *plan)
{
    arena *memory = plan->work->memory;
    plan->generated = arena_list(memory);
    plan->headers = arena_table(memory);
    plan->temporaries = arena_list(memory);
    bool has_source = false;
    FOR_EACH (const input, source, plan->given->inputs) {
        if (source->kind > INPUT_HEADER)
            continue;
        if (!has_source)
            find_precompiled_header(plan->work, plan->given);
        has_source = true;
        if (!prepare_source(plan, source))
            return false;
    }
    if (plan->temporaries->len > 0)
        unmark_paths(plan);
    if (has_source)
        ADD_WORDS(plan->given->last, "-isystem", installed_path(memory, "include"));
    return !diagnostics_failed(plan->work->log);
}

int compile_run(compile_plan *plan)
{
    workspace *work = plan->work;
    const command *given = plan->given;
    bool needs_mending = plan->temporaries->len > 0;
    GPtrArray *words = arena_list(work->memory), *arguments = arena_list(work->memory);
    g_ptr_array_extend(words, given->compiler, NULL, NULL);
    /* Its messages then go by way of a file. */
    if (needs_mending && isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0)
        ADD_WORDS(arguments, "-fdiagnostics-color=always");
    g_ptr_array_extend(arguments, given->first, NULL, NULL);
    g_ptr_array_extend(arguments, given->words, NULL, NULL);
    g_ptr_array_extend(arguments, given->last, NULL, NULL);
    if (!workspace_add_arguments(work, words, arguments, given->has_response_file))
        return EXIT_FAILURE;
    if (needs_mending)
        return run_and_mend(work, given, words, plan->temporaries);
    return work->folder ? workspace_run(work, words, NULL, NULL)
                        : workspace_become(work, words->pdata[0], words);
}
