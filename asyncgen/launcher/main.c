/* The `asyncgen` program. It is the compiler launcher, and hands every other command to the
 * generator. They are two programs because loading libclang takes longer than many a compile. */
#include "base/paths.h"
#include "base/words.h"
#include "launcher/compile.h"
#include "launcher/link.h"

#include <stdlib.h>
#include <string.h>

enum { EXIT_ERRORS = 1, EXIT_USAGE = 2 };

static bool is_this_program(const char *path)
{
    g_autofree char *self = realpath("/proc/self/exe", NULL), *other = realpath(path, NULL);
    return self && g_strcmp0(self, other) == 0;
}

/* Takes the folders that give us a compiler's name off PATH. So we find the real one, and so does a
 * compiler cache that we run. */
static void leave_path(arena *memory, const char *name)
{
    g_autoptr(GString) kept = g_string_new(NULL);
    bool has_left = false;
    for (char **folder = split_text(memory, g_getenv("PATH"), ":"); *folder; folder++) {
        bool is_ours = is_this_program(path_from(memory, *folder, name));
        has_left |= is_ours;
        if (!is_ours)
            g_string_append_printf(kept, ":%s", *folder);
    }
    if (has_left)
        g_setenv("PATH", kept->len > 0 ? kept->str + 1 : "/dev/null", TRUE);
}

/* The flags are no part of it, since those of a profile-guided build differ between its steps. */
static const char *purpose_of(arena *memory, const command *given)
{
    GPtrArray *names = arena_list(memory);
    ADD_WORDS(names, given->output);
    FOR_EACH (const input, each, given->inputs)
        ADD_WORDS(names, each->name);
    return quote_words(memory, names);
}

static int launch(char **argv, workspace *work)
{
    bool warnings_are_errors = g_strcmp0(*argv, "-Werror") == 0;
    argv += warnings_are_errors;
    if (!*argv || **argv == '-') {
        report_error(work->log, NOWHERE,
                     "'cc' needs a compiler first, as in: asyncgen cc gcc -c mail.c");
        return EXIT_USAGE;
    }
    command *given = command_read(argv, work->memory, work->log);
    if (!given)
        return EXIT_ERRORS;
    work->purpose = purpose_of(work->memory, given);
    compile_plan plan = {.work = work, .given = given, .warnings_are_errors = warnings_are_errors};
    if (!compile_prepare(&plan))
        return EXIT_ERRORS;
    if (given->stage == STAGE_LINK)
        link_prepare(work, given, plan.generated, plan.uses_runtime);
    return compile_run(&plan);
}

/* CMake takes "asyncgen-" for a toolchain's prefix, and wants asyncgen-gcc-ar and its like for
 * link-time optimisation. It prefers them in other builds too, so they must always work. */
static int run_archiver(char **argv, workspace *work)
{
    g_autofree char *found = g_find_program_in_path(*argv);
    if (!found)
        *argv = strrchr(*argv, '-') + 1;
    return workspace_become(work, *argv, list_of_words(work->memory, argv));
}

/* Called as asyncgen-gcc, or as gcc, it is `asyncgen cc gcc`. */
static int run(int argc, char **argv, workspace *work)
{
    arena *memory = work->memory;
    const char *name = path_name(memory, argc > 0 ? argv[0] : "asyncgen");
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    bool has_prefix = g_str_has_prefix(name, "asyncgen-");
    bool is_own_name =
        g_str_equal(name, "asyncgen") || g_str_equal(name, path_name(memory, self ? self : ""));
    if (!is_own_name) {
        argv[0] = (char *)name + (has_prefix ? strlen("asyncgen-") : 0);
        leave_path(memory, argv[0]);
        bool is_archiver = g_str_has_suffix(*argv, "-ar") || g_str_has_suffix(*argv, "-ranlib");
        return is_archiver ? run_archiver(argv, work) : launch(argv, work);
    }
    if (argc > 1 && g_str_equal(argv[1], "cc")) {
        leave_path(memory, "cc");
        return launch(argv + 2, work);
    }
    return workspace_become(work, installed_path(memory, "generator"), list_of_words(memory, argv));
}

int main(int argc, char **argv)
{
    g_autoptr(arena) memory = arena_new();
    workspace work = {memory, diagnostics_new(memory), "", NULL};
    int status = run(argc, argv, &work);
    diagnostics_flush(work.log);
    workspace_end(&work);
    return status;
}
