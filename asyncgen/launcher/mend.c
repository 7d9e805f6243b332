#include "launcher/mend.h"

#include "base/paths.h"
#include "base/words.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    workspace *work;
    const GPtrArray *temporaries;
} mender;

static const char *replace(arena *memory, const char *text, const char *pattern, const char *with)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
    return arena_adopt(memory, g_regex_replace_literal(regex, text, -1, 0, with, 0, NULL), g_free);
}

static const char *literally(arena *memory, const char *text)
{
    return arena_adopt(memory, g_regex_escape_string(text, -1), g_free);
}

/* Returns "" for a file that the compiler has not written. */
static const char *read_text(arena *memory, const char *path)
{
    char *text;
    return g_file_test(path, G_FILE_TEST_IS_REGULAR) && g_file_get_contents(path, &text, NULL, NULL)
               ? arena_adopt(memory, text, g_free)
               : "";
}

/* ---- Messages ---- */

static const char *mend_messages(const mender *mend, const char *text)
{
    arena *memory = mend->work->memory;
    const char *ours = literally(memory, mend->work->folder);
    /* Our files in a chain of includes, as gcc and then as clang lists it. */
    text = replace(memory, text, arena_printf(memory, ",\\n +from .*%s.*(?=[,:]$)", ours), "");
    text = replace(memory, text, arena_printf(memory, "In file included from .*%s.*\\n", ours), "");
    FOR_EACH (const temporary_file, file, mend->temporaries)
        text = replace(
            memory, text,
            arena_printf(memory, "%s/", literally(memory, path_folder(memory, file->path))), "");
    return replace(memory, text, literally(memory, path_marked(memory, "")), "");
}

/* ---- Depfiles ---- */

static const char *for_make(arena *memory, const char *path)
{
    return path_for_make(memory, path, " #");
}

static const char *mend_rules(const mender *mend, const char *text)
{
    arena *memory = mend->work->memory;
    size_t outside = strlen(mend->work->folder) - strlen(path_name(memory, mend->work->folder));
    FOR_EACH (const temporary_file, file, mend->temporaries) {
        g_autoptr(GString) names = g_string_new(NULL);
        FOR_EACH (const char, origin, file->origins)
            g_string_append_printf(names, origin_index > 0 ? " %s" : "%s",
                                   for_make(memory, origin));
        /* A compiler cache may have made the way to the workspace relative. */
        const char *any_way = "(?<!\\S)(?:\\\\.|[^\\s\\\\])*";
        const char *inside = literally(memory, for_make(memory, file->path + outside));
        text = replace(memory, text, arena_printf(memory, "%s%s", any_way, inside), names->str);
    }
    return replace(memory, text, literally(memory, for_make(memory, path_marked(memory, ""))), "");
}

static void mend_depfile(const mender *mend, const char *path)
{
    const char *rules = mend_rules(mend, read_text(mend->work->memory, path));
    if (*rules)
        workspace_write(mend->work, path, rules, strlen(rules));
}

/* Returns "-" for standard output, and NULL if the compiler chooses. */
static const char *named_depfile(const command *given)
{
    if (given->depfile || given->stage != STAGE_DEPENDENCIES)
        return given->depfile;
    return given->output ? given->output : "-";
}

/* Without -MF, compilers name it after the output, or else after each source. */
static void mend_depfiles(const mender *mend, const command *given)
{
    arena *memory = mend->work->memory;
    if (named_depfile(given)) {
        mend_depfile(mend, named_depfile(given));
    } else if (given->output) {
        mend_depfile(mend, arena_printf(memory, "%s/%s.d", path_folder(memory, given->output),
                                        path_stem(memory, given->output)));
    } else {
        FOR_EACH (const input, source, given->inputs) {
            mend_depfile(mend, arena_printf(memory, "%s.d", path_stem(memory, source->name)));
            mend_depfile(mend, arena_printf(memory, "a-%s.d", path_stem(memory, source->name)));
        }
    }
}

/* ---- Compile commands ---- */

/* An editor that reads it needs the user's source, and none of our folders. */
static void mend_record(const mender *mend, const char *path)
{
    arena *memory = mend->work->memory;
    const char *text = read_text(memory, path);
    FOR_EACH (const temporary_file, file, mend->temporaries) {
        if (file->origins->len > 0)
            text = replace(memory, text, literally(memory, file->path), file->origins->pdata[0]);
    }
    const char *ours = literally(memory, mend->work->folder);
    text = replace(memory, text,
                   arena_printf(memory, "(, \"-(I|iquote)\")?, \"[^\"]*%s[^\"]*\"", ours), "");
    if (*text)
        workspace_write(mend->work, path, text, strlen(text));
}

int run_and_mend(workspace *work, const command *given, const GPtrArray *words,
                 const GPtrArray *temporaries)
{
    const mender mend = {work, temporaries};
    bool prints_rules = given->writes_depfile && g_strcmp0(named_depfile(given), "-") == 0;
    const char *rules = prints_rules ? workspace_path(work, "dependencies") : NULL;
    const char *messages = workspace_path(work, "messages");
    int status = workspace_run(work, words, rules, messages);
    const char *said = messages ? read_text(work->memory, messages) : "";
    if (*said)
        fputs(mend_messages(&mend, said), stderr);
    if (rules)
        fputs(mend_rules(&mend, read_text(work->memory, rules)), stdout);
    else if (given->writes_depfile)
        mend_depfiles(&mend, given);
    if (given->record)
        mend_record(&mend, given->record);
    return status == 0 && (fflush(stdout) != 0 || diagnostics_failed(work->log)) ? EXIT_FAILURE
                                                                                 : status;
}
