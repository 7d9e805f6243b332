/* asyncctl: counts, lists, retries, deletes and pauses stored calls, also beside a running program.
 */
#include "store/location.h"
#include "store/tally.h"

#include <glib.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>

/* ---- Printing rows, one at a time, since there may be millions ---- */

enum { COLUMN_WIDTH = 60 };

/* The columns of SQL_LIST. */
enum { ID, FAILURES, FUNCTION, SIGNATURE, STATE, CREATED, DUE, RUNNER, STARTED, ERROR, ARGUMENTS };

static const char *const column_names[] = {"id",      "failures", "function", "signature",
                                           "state",   "created",  "due",      "runner",
                                           "started", "error",    "arguments"};

typedef struct {
    bool is_json;
    bool is_list; /* else one row, in full */
    int64_t rows;
} printer;

/* Prints at most `most` characters, and none that a terminal would act on. */
static void print_text(const char *text, long most)
{
    g_autofree char *valid = g_utf8_make_valid(text ? text : "-", -1);
    const char *at = valid;
    for (; *at && most != 0; at = g_utf8_next_char(at), most--) {
        bool is_control = g_unichar_iscntrl(g_utf8_get_char(at));
        printf("%.*s", is_control ? 1 : (int)(g_utf8_next_char(at) - at), is_control ? "?" : at);
    }
    fputs(*at ? "..." : "", stdout);
}

static void print_line(char *const *row, bool is_first)
{
    if (is_first)
        printf("%-8s %-8s %-8s %-20s %s\n", "ID", "STATE", "FAILURES", "CREATED", "CALL");
    printf("%-8s %-8s %-8s %-20s ", row[ID], row[STATE], row[FAILURES], row[CREATED]);
    print_text(row[FUNCTION], -1);
    putchar(' ');
    print_text(row[ARGUMENTS], COLUMN_WIDTH);
    if (row[RUNNER]) {
        fputs(", run by ", stdout);
        print_text(row[RUNNER], -1);
        printf(" since %s", row[STARTED]);
    }
    if (row[ERROR]) {
        fputs(": ", stdout);
        print_text(row[ERROR], COLUMN_WIDTH);
    }
    putchar('\n');
}

static void print_json_member(const char *name, const char *text)
{
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    json_auto_t *value = valid ? json_string(valid) : json_null();
    printf(", \"%s\": ", name);
    json_dumpf(value, stdout, JSON_ENCODE_ANY);
}

/* They go out as they are, since the library's numbers would not be exact; unless someone has
 * damaged them, and then as a string. */
static void print_json_arguments(const char *arguments)
{
    json_auto_t *parsed = json_loads(arguments, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
    if (parsed)
        printf(", \"arguments\": %s", arguments);
    else
        print_json_member("arguments", arguments);
}

static void print_row(char *const *row, printer *self)
{
    bool is_first = self->rows++ == 0;
    if (self->is_json) {
        if (self->is_list)
            fputs(is_first ? "[\n" : ",\n", stdout);
        printf("{\"id\": %s, \"failures\": %s", row[ID], row[FAILURES]);
        for (int i = FUNCTION; i < ARGUMENTS; i++)
            print_json_member(column_names[i], row[i]);
        print_json_arguments(row[ARGUMENTS]);
        fputs(self->is_list ? "}" : "}\n", stdout);
    } else if (self->is_list) {
        print_line(row, is_first);
    } else {
        for (int i = ID; i <= ARGUMENTS; i++) {
            printf("%-10s ", column_names[i]);
            print_text(row[i], -1);
            putchar('\n');
        }
    }
}

static void print_tally(const store_tally *tally, printer *self)
{
    bool is_first = self->rows++ == 0;
    if (self->is_json) {
        printf("%s{\"pending\": %" PRId64 ", \"running\": %" PRId64 ", \"dead\": %" PRId64
               ", \"stranded\": %" PRId64 ", \"in_line\": %" PRId64 ", \"oldest_seconds\": %" PRId64
               ", \"paused\": %s",
               is_first ? "[\n" : ",\n", tally->pending, tally->running, tally->dead,
               tally->stranded, tally->in_line, tally->oldest_ms / 1000,
               tally->is_paused ? "true" : "false");
        print_json_member("function", tally->function);
        putchar('}');
        return;
    }
    if (is_first)
        printf("%-9s %-9s %-9s %-9s %s\n", "PENDING", "RUNNING", "DEAD", "OLDEST", "FUNCTION");
    g_autofree char *oldest = tally->pending > 0
                                  ? g_strdup_printf("%" PRId64 "s", tally->oldest_ms / 1000)
                                  : g_strdup("-");
    printf("%-9" PRId64 " %-9" PRId64 " %-9" PRId64 " %-9s ", tally->pending, tally->running,
           tally->dead, oldest);
    print_text(tally->function, -1);
    fputs(tally->is_paused ? " (paused)" : "", stdout);
    if (tally->stranded > 0)
        printf(" (%" PRId64 " stranded: no running program can take them)", tally->stranded);
    if (tally->in_line > 0)
        printf(" (%" PRId64 " in line: an earlier call has their key)", tally->in_line);
    putchar('\n');
}

static void print_end(const printer *out)
{
    if (out->is_json && out->is_list)
        puts(out->rows > 0 ? "\n]" : "[]");
}

/* ---- Commands ---- */

enum { EXIT_DONE, EXIT_FAILED, EXIT_USAGE };
enum { TIMEOUT_MS = 600000 }; /* a change may touch millions of rows */

static const char help[] =
    "Usage: asyncctl [STORE] stats                  [--json]\n"
    "       asyncctl [STORE] list   [CHOICE]        [--json]\n"
    "       asyncctl [STORE] show   ID              [--json]\n"
    "       asyncctl [STORE] retry  CHOICE          [--json]\n"
    "       asyncctl [STORE] delete CHOICE          [--json]\n"
    "       asyncctl [STORE] pause  --function NAME [--json]\n"
    "       asyncctl [STORE] resume --function NAME [--json]\n"
    "\n"
    "Looks at the calls that programs have stored, and changes them. 'retry' makes a\n"
    "call due now, with all its attempts. Without an ID or a state, it takes only the\n"
    "calls that have failed. Running calls are left alone while their lease holds,\n"
    "which is until 'due'. No process starts a paused function's calls.\n"
    "\n"
    "STORE, unless ASYNC_STORE is set:\n"
    "  -s, --store LOCATION  sqlite:PATH or postgresql://...\n"
    "  -p, --program NAME    the default SQLite file of that program\n"
    "CHOICE:\n"
    "  ID                    one call\n"
    "      --state STATE     pending, running or dead\n"
    "      --function NAME\n"
    "      --all\n"
    "\n"
    "Example:\n"
    "  asyncctl -p shop list --state dead\n"
    "  asyncctl -p shop retry 17\n"
    "\n"
    "Exit status: 0 on success; 1 if the store fails, or ID names no call to show or change;\n"
    "2 for a wrong command line.\n";

static const store_driver *const drivers[] = {
#ifdef WITH_sqlite
    &async_store_sqlite,
#endif
#ifdef WITH_postgres
    &async_store_postgres,
#endif
    NULL};

typedef struct {
    char *location, *program, *state, *function;
    gboolean all, json, help, version;
    const char *command;
    gint64 id;
} options;

static bool is(const char *word, const char *expected)
{
    return g_strcmp0(word, expected) == 0;
}

/* Returns what is wrong with the words that are no options, or NULL. */
static const char *read_command(options *chosen, int count, char **words)
{
    chosen->command = count > 1 ? words[1] : NULL;
    bool changes = is(chosen->command, "retry") || is(chosen->command, "delete");
    bool switches = is(chosen->command, "pause") || is(chosen->command, "resume");
    bool counts = is(chosen->command, "stats");
    if (!changes && !switches && !counts && !is(chosen->command, "list") &&
        !is(chosen->command, "show"))
        return "the commands are stats, list, show, retry, delete, pause and resume";
    if ((switches || counts) &&
        (count > 2 || chosen->state || chosen->all || !chosen->function == switches))
        return counts ? "'stats' is for the whole store" : "name one function, with --function";
    if (count > 3 ||
        (count == 3 && !g_ascii_string_to_signed(words[2], 10, 1, G_MAXINT64, &chosen->id, NULL)))
        return "after the command comes at most one id, a number from 1";
    if (is(chosen->command, "show") && chosen->id == 0)
        return "'show' needs an id";
    if (changes && !chosen->id && !chosen->state && !chosen->function && !chosen->all)
        return "choose the calls: an id, --state, --function or --all";
    if (chosen->state && !is(chosen->state, "pending") && !is(chosen->state, "running") &&
        !is(chosen->state, "dead"))
        return "a state is pending, running or dead";
    const char *variable = g_getenv("ASYNC_STORE");
    if (!chosen->location && !chosen->program && variable && *variable)
        chosen->location = g_strdup(variable);
    return chosen->location || chosen->program ? NULL
                                               : "name a store: --store, --program or ASYNC_STORE";
}

static bool parse(options *chosen, int argc, char **argv)
{
    const GOptionEntry entries[] = {
        {"store", 's', .arg = G_OPTION_ARG_FILENAME, .arg_data = &chosen->location},
        {"program", 'p', .arg = G_OPTION_ARG_FILENAME, .arg_data = &chosen->program},
        {"state", .arg = G_OPTION_ARG_FILENAME, .arg_data = &chosen->state},
        {"function", .arg = G_OPTION_ARG_FILENAME, .arg_data = &chosen->function},
        {"all", .arg_data = &chosen->all},
        {"json", .arg_data = &chosen->json},
        {"help", 'h', .arg_data = &chosen->help},
        {"version", .arg_data = &chosen->version},
        {0},
    };
    g_autoptr(GError) error = NULL;
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_help_enabled(context, FALSE);
    g_option_context_add_main_entries(context, entries, NULL);
    const char *mistake = !g_option_context_parse(context, &argc, &argv, &error) ? error->message
                          : chosen->help || chosen->version                      ? NULL
                                                            : read_command(chosen, argc, argv);
    if (mistake)
        fprintf(stderr, "asyncctl: %s\n'asyncctl --help' shows the usage\n", mistake);
    return !mistake;
}

static void print_switch(const options *chosen, bool is_paused, bool has_changed)
{
    if (chosen->json) {
        printf("{\"paused\": %s, \"changed\": %s", is_paused ? "true" : "false",
               has_changed ? "true" : "false");
        print_json_member("function", chosen->function);
        puts("}");
    } else {
        print_text(chosen->function, -1);
        puts(is_paused ? (has_changed ? " is paused" : " was paused already")
                       : (has_changed ? " is resumed" : " was not paused"));
    }
}

/* How far a statement has got through the chosen calls, a batch at a time. */
typedef struct {
    int64_t last_id, count;
    GPtrArray *columns; /* copies, since a reader that blocks must not hold a transaction open */
} progress;

static void note_row(const char *const *columns, void *going)
{
    progress *self = going;
    self->count++;
    self->last_id = MAX(self->last_id, column_number(columns[0]));
    for (int i = ID; self->columns && i <= ARGUMENTS; i++)
        g_ptr_array_add(self->columns, g_strdup(columns[i]));
}

static bool run_batch(store_connection *store, store_statement statement, const store_value *values,
                      progress *done, store_error *why)
{
    bool writes = statement != SQL_LIST;
    store->driver->begin(store, writes, TIMEOUT_MS, why);
    if (statement == SQL_RETRY || statement == SQL_DELETE)
        store_run(store, SQL_LOCK, NO_VALUES);
    store_query(store, statement, values, note_row, done);
    if (writes)
        store->driver->commit(store, true);
    return store->driver->finish(store);
}

/* Counts the calls in `out`. */
static bool go_through_calls(const options *chosen, store_connection *store,
                             store_statement statement, printer *out, store_error *why)
{
    g_autoptr(GPtrArray) columns = g_ptr_array_new_with_free_func(g_free);
    progress done = {chosen->id > 0 ? chosen->id - 1 : 0,
                     .columns = statement == SQL_LIST ? columns : NULL};
    do {
        done.count = 0;
        if (!run_batch(store, statement,
                       VALUES(NUMBER(done.last_id), NUMBER(chosen->id > 0 ? chosen->id : INT64_MAX),
                              TEXT(chosen->state), TEXT(chosen->function),
                              NUMBER(!chosen->id && !chosen->state)),
                       &done, why))
            return false;
        for (guint i = 0; i < columns->len; i += G_N_ELEMENTS(column_names))
            print_row((char *const *)columns->pdata + i, out);
        g_ptr_array_set_size(columns, 0);
        out->rows += statement == SQL_LIST ? 0 : done.count;
    } while (done.count >= (statement == SQL_LIST ? 1 : STORE_BATCH / 2));
    return true;
}

static bool switch_function(const options *chosen, store_connection *store, store_error *why)
{
    bool pauses = is(chosen->command, "pause");
    progress done = {0};
    if (!run_batch(store, pauses ? SQL_PAUSE : SQL_RESUME, VALUES(TEXT(chosen->function)), &done,
                   why))
        return false;
    print_switch(chosen, pauses, done.count > 0);
    store_tally *first = NULL;
    for (const store_tally *each = pauses && tally_read(store, TIMEOUT_MS, &first, why) ? first
                                                                                        : NULL;
         each; each = each->next) {
        if (is(each->function, chosen->function) && each->pending + each->running + each->dead == 0)
            fputs("asyncctl: no call is stored under that name now; 'stats' shows the names\n",
                  stderr);
    }
    tally_free(first);
    return true;
}

static bool print_stats(store_connection *store, printer *out, store_error *why)
{
    store_tally *first;
    bool is_counted = tally_read(store, TIMEOUT_MS, &first, why);
    for (const store_tally *each = first; each && is_counted; each = each->next)
        print_tally(each, out);
    tally_free(first);
    return is_counted;
}

static bool act(const options *chosen, store_connection *store, store_error *why)
{
    if (is(chosen->command, "pause") || is(chosen->command, "resume"))
        return switch_function(chosen, store, why);
    bool counts = is(chosen->command, "stats");
    printer out = {.is_json = chosen->json, .is_list = counts || is(chosen->command, "list")};
    store_statement statement = is(chosen->command, "retry")    ? SQL_RETRY
                                : is(chosen->command, "delete") ? SQL_DELETE
                                                                : SQL_LIST;
    if (!(counts ? print_stats(store, &out, why)
                 : go_through_calls(chosen, store, statement, &out, why)))
        return false;
    if (statement != SQL_LIST)
        printf(chosen->json ? "{\"%s\": %" PRId64 "}\n" : "%s %" PRId64 "\n",
               statement == SQL_RETRY ? "retried" : "deleted", out.rows);
    print_end(&out);
    snprintf(why->text, sizeof why->text, "there is no call %" PRId64 "%s", chosen->id,
             statement == SQL_LIST ? "" : ", or it is running");
    return out.is_list || chosen->id == 0 || out.rows > 0;
}

static int run(const options *chosen)
{
    if (chosen->help || chosen->version) {
        fputs(chosen->help ? help : "asyncctl " ASYNC_VERSION "\n", stdout);
        return EXIT_DONE;
    }
    store_error why;
    const store_driver *driver = location_choose(drivers, chosen->location, &why);
    const store_request request = {chosen->location, chosen->program ? chosen->program : "asyncctl",
                                   .is_tool = true, .timeout_ms = TIMEOUT_MS,
                                   .open_ms = TIMEOUT_MS};
    store_connection *store = driver ? driver->open(&request, &why) : NULL;
    bool is_done = store && act(chosen, store, &why);
    if (store)
        driver->close(store);
    if (!is_done)
        fprintf(stderr, "asyncctl: %s\n", why.text);
    return is_done && fflush(stdout) == 0 ? EXIT_DONE : EXIT_FAILED;
}

int main(int argc, char **argv)
{
    static options chosen;
    return parse(&chosen, argc, argv) ? run(&chosen) : EXIT_USAGE;
}
