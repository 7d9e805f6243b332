/* Inputs are searched for the names of symbols as plain bytes. That works for every target, and for
 * the objects of link-time optimisation. A false match costs nothing, since libraries are added
 * only as needed. */
#include "launcher/link.h"

#include "base/embedded.h"
#include "base/paths.h"
#include "base/words.h"
#include "launcher/linker.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    arena *memory;
    GHashTable *api;     /* the names in the runtime's headers; NULL until they are needed */
    GHashTable *files;   /* those that have been read */
    GPtrArray *anchors;  /* char: those that the linker must be asked for */
    GHashTable *holders; /* source -> the first archive that has it; NULL if it is linked anyway */
    const char *lazy_objects; /* stands for the archive of objects that may be left out */
    bool needs_runtime, needs_store, needs_postgres;
    bool passes_on; /* the output loads a library that was kept, so later links must keep it too */
} needs;

static const char prefix[] = "async_";

static bool starts_with(const char *bytes, size_t length, const char *start)
{
    return length >= strlen(start) && memcmp(bytes, start, strlen(start)) == 0;
}

static GHashTable *read_api(arena *memory)
{
    GHashTable *names = arena_table(memory);
    for (const embedded_file *file = embedded_files; file->name; file++) {
        const char *at = g_str_has_suffix(file->name, ".h") ? file->text : "";
        for (size_t length; (at = strstr(at, prefix)); at += length) {
            length = identifier_length(at);
            if (at[length] == '(')
                g_hash_table_add(names, arena_text(memory, at, length));
        }
    }
    return names;
}

/* The anchors of a source's copies start with the same digest. */
static char *source_of(const needs *found, const char *anchor)
{
    enum { DIGEST_LENGTH = 16 };
    return arena_printf(found->memory, "%.*s", DIGEST_LENGTH, anchor + strlen("async_anchor_"));
}

/* Only one file supplies a source, or its jobs would run twice and its functions clash. */
static void note_anchor(needs *found, const char *anchor, const char *archive)
{
    char *source = source_of(found, anchor);
    if (!archive || !g_hash_table_contains(found->holders, source))
        g_hash_table_insert(found->holders, source, (void *)archive);
    if (archive && g_hash_table_lookup(found->holders, source) == archive)
        g_ptr_array_add(found->anchors, (void *)anchor);
}

static void note_name(needs *found, const char *name, bool may_run_on)
{
    found->api = found->api ? found->api : read_api(found->memory);
    found->needs_runtime |= may_run_on || g_hash_table_contains(found->api, name);
    found->needs_store |= strstr(name, "async_store_needs_") || strstr(name, "async_sqlite_");
    found->needs_postgres |= strstr(name, "async_postgres_") != NULL;
}

static bool read_input(needs *found, const char *path, const char *archive);

/* It holds only the paths of its members, in a table that follows the index. */
static void read_thin_archive(needs *found, const char *path, const char *bytes, size_t length)
{
    enum { MEMBER_HEADER = 60, SIZE_FIELD = 48 };
    const char *table = memmem(bytes, length, "//              ", strlen("//              "));
    size_t rest = table ? length - (size_t)(table - bytes) : 0;
    if (rest < MEMBER_HEADER)
        return;
    size_t size = strtoul(arena_text(found->memory, table + SIZE_FIELD, MEMBER_HEADER - SIZE_FIELD),
                          NULL, 10);
    g_auto(GStrv) members = g_strsplit(
        arena_text(found->memory, table + MEMBER_HEADER, MIN(size, rest - MEMBER_HEADER)), "/\n",
        -1);
    for (char **member = members; *member; member++)
        read_input(found,
                   path_from(found->memory, path_folder(found->memory, path),
                             arena_printf(found->memory, "%s", *member)),
                   path);
}

static bool is_shared_library(const char *bytes, size_t length)
{
    enum { TYPE_FIELD = 16, SHARED_TYPE = 3 };
    /* One of the two bytes is zero, whatever their order. */
    return starts_with(bytes, length, "\177ELF") && length > TYPE_FIELD + 1 &&
           bytes[TYPE_FIELD] + bytes[TYPE_FIELD + 1] == SHARED_TYPE;
}

/* Returns whether it is a shared library that uses the runtime. That may act although nothing
 * refers to it, or load one that does. `archive` is NULL if an object is sure to be linked. */
static bool read_input(needs *found, const char *path, const char *archive)
{
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR) || !g_hash_table_add(found->files, (void *)path))
        return false;
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
    const char *bytes = file ? g_mapped_file_get_contents(file) : NULL;
    if (!bytes)
        return false;
    size_t length = g_mapped_file_get_length(file);
    const char *end = bytes + length;
    bool is_shared = is_shared_library(bytes, length);
    archive = is_shared ? NULL : starts_with(bytes, length, "!<") ? path : archive;
    if (starts_with(bytes, length, "!<thin>"))
        read_thin_archive(found, path, bytes, length);

    const char *at = memmem(bytes, length, prefix, strlen(prefix));
    bool is_text = at && !memchr(bytes, '\0', length);
    /* LLVM's bitcode has no terminator between names. */
    bool names_run_on = at && memmem(bytes, length, "BC\xC0\xDE", 4);
    bool uses_runtime = is_shared && memmem(bytes, length, "libasyncrt", strlen("libasyncrt"));
    for (; at; at = memmem(at, (size_t)(end - at), prefix, strlen(prefix))) {
        const char *start = at;
        while (at < end && (g_ascii_isalnum(*at) || *at == '_'))
            at++;
        const char *name = arena_text(found->memory, start, (size_t)(at - start));
        bool is_whole = is_text || (at < end && *at == '\0');
        if (g_str_has_prefix(name, "async_anchor_") && (is_whole || !archive))
            note_anchor(found, name, archive);
        if (is_shared) /* it may hold the runtime itself */
            uses_runtime |= g_str_has_prefix(name, "async_abi_");
        else if (is_whole || names_run_on)
            note_name(found, name, names_run_on);
    }
    return uses_runtime;
}

/* ---- What is added ---- */

static bool mentions(const command *given, const char *text)
{
    FOR_EACH (const char, word, given->words) {
        if (strstr(word, text))
            return true;
    }
    return false;
}

/* A library without a soname is recorded as it was named, so this names it the same way. */
static void keep_library(arena *memory, const command *given, const char *path)
{
    ADD_WORDS(given->last, "-Wl,--push-state,--no-as-needed,-Bdynamic");
    if (mentions(given, path))
        ADD_WORDS(given->last, "-Xlinker", path);
    else
        ADD_WORDS(given->last, "-L", path_folder(memory, path),
                  arena_printf(memory, "-l:%s", path_name(memory, path)));
    ADD_WORDS(given->last, "-Wl,--pop-state");
}

static void read_link_input(needs *found, const command *given, const char *path)
{
    const char *name = path_name(found->memory, path);
    if (g_str_has_prefix(name, "libasyncrt.") || !read_input(found, path, found->lazy_objects))
        return;
    keep_library(found->memory, given, path);
    found->passes_on |= given->is_shared;
}

static bool is_hosts_folder(const char *folder)
{
    return g_regex_match_simple("^(/usr(/local)?)?/lib(64|/" HOST_MULTIARCH ")?$", folder,
                                G_REGEX_RAW, 0);
}

/* Returns the folder of the runtime to link. One that the linker finds by itself is the target's or
 * the user's choice, unless it is merely another installation on this machine. */
static const char *choose_runtime(arena *memory, const command *given, const GPtrArray *opened)
{
    char *installed = arena_adopt(memory, realpath(installed_path(memory, "lib"), NULL), free);
    const char *ours = installed ? installed : ".", *folder = NULL;
    FOR_EACH (const char, path, opened) {
        if (!folder && g_str_has_prefix(path_name(memory, path), "libasyncrt."))
            folder = path_folder(memory, path_resolve(memory, path));
    }
    if (folder && !is_hosts_folder(folder) && !g_str_equal(folder, ours))
        return folder;
    ADD_WORDS(given->last, "-L", ours);
    if (!given->is_static && !g_str_has_prefix(ours, "/lib") && !g_str_has_prefix(ours, "/usr/lib"))
        ADD_WORDS(given->last, "-Xlinker", "-rpath", "-Xlinker", ours);
    return ours;
}

/* Returns "sqlite", "postgres" or NULL. */
static const char *choose_store(const needs *found, const command *given, const char *folder)
{
    if (!found->needs_store && !found->needs_postgres)
        return NULL;
    bool has_sqlite = false;
    for (int is_shared = 0; is_shared <= 1; is_shared++)
        has_sqlite |= g_file_test(
            arena_printf(found->memory, "%s/libasyncrt-sqlite.%s", folder, is_shared ? "so" : "a"),
            G_FILE_TEST_EXISTS);
    return mentions(given, "asyncrt-")            ? NULL
           : found->needs_postgres || !has_sqlite ? "postgres"
                                                  : "sqlite";
}

static void add_runtime(const needs *found, const command *given, const GPtrArray *opened)
{
    const char *chosen = choose_store(found, given, choose_runtime(found->memory, given, opened));
    static const char *const stores[] = {"sqlite", "postgres"};
    for (size_t i = 0; i < G_N_ELEMENTS(stores); i++) {
        const char *flag = arena_printf(found->memory, "-lasyncrt-%s", stores[i]);
        if (g_strcmp0(chosen, stores[i]) == 0 || mentions(given, flag))
            ADD_WORDS(
                given->last,
                arena_printf(found->memory,
                             "-Wl,--push-state,--no-as-needed,-u,async_store_%s,%s,--pop-state",
                             stores[i], flag));
    }
    ADD_WORDS(given->last,
              found->passes_on ? "-Wl,--push-state,--no-as-needed,-Bdynamic,-lasyncrt,--pop-state"
                               : "-Wl,--push-state,--as-needed,-lasyncrt,--pop-state",
              "-lpthread");
    if (given->is_static && (g_strcmp0(chosen, "sqlite") == 0 || mentions(given, "asyncrt-sqlite")))
        ADD_WORDS(given->last, "-lsqlite3", "-lm");
    if (given->is_shared) /* a worker may still be running its code when it is closed */
        ADD_WORDS(given->last, "-Wl,-z,nodelete");
}

void link_prepare(workspace *work, command *given, const GPtrArray *generated, bool uses_runtime)
{
    if (given->inputs->len == 0 && !given->has_linker_flags)
        return;
    arena *memory = work->memory;
    needs found = {.memory = memory,
                   .files = arena_table(memory),
                   .anchors = arena_list(memory),
                   .holders = arena_table(memory),
                   .lazy_objects = mentions(given, "--start-lib") ? "--start-lib" : NULL,
                   .needs_runtime = uses_runtime || generated->len > 0 ||
                                    mentions(given, "-lasyncrt") || mentions(given, "libasyncrt")};
    bool names_more = given->has_linker_flags;
    FOR_EACH (const input, each, given->inputs) {
        if (each->kind == INPUT_FILE && input_is_plain(each))
            read_input(&found, each->name, found.lazy_objects);
        names_more |= !input_is_plain(each);
    }
    FOR_EACH (const char, path, generated)
        read_input(&found, path, NULL);
    if (!names_more && !found.needs_runtime)
        return;

    const GPtrArray *opened = ask_linker(work, given);
    FOR_EACH (const char, path, opened)
        read_link_input(&found, given, path);
    FOR_EACH (const input, each, given->inputs) { /* in case the linker did not say */
        if (each->kind == INPUT_FILE)
            read_link_input(&found, given, each->name);
    }
    GHashTable *asked = arena_table(memory);
    FOR_EACH (const char, anchor, found.anchors) {
        if (g_hash_table_lookup(found.holders, source_of(&found, anchor)) &&
            g_hash_table_add(asked, (void *)anchor))
            ADD_WORDS(given->last, arena_printf(memory, "-Wl,-u,%s", anchor));
    }
    if ((found.needs_runtime || found.passes_on) && !given->is_partial)
        add_runtime(&found, given, opened);
}
