/* asyncctl: counts, lists and changes stored calls, also beside a running program. */
#include "store/batch_name.h"
#include "store/ctl/circles.h"
#include "store/ctl/print.h"
#include "store/location.h"

#include <inttypes.h>
#include <stdio.h>

enum { EXIT_DONE, EXIT_FAILED, EXIT_USAGE };
enum { TIMEOUT_MS = 600000 }; /* a change may touch millions of rows */

static const char help[] =
    "Usage: asyncctl [STORE] stats  [--batch NAME]  [--json]\n"
    "       asyncctl [STORE] list   [CHOICE]        [--json]\n"
    "       asyncctl [STORE] show   ID...           [--json]\n"
    "       asyncctl [STORE] retry  CHOICE          [--json]\n"
    "       asyncctl [STORE] cancel CHOICE          [--json]\n"
    "       asyncctl [STORE] delete CHOICE          [--json]\n"
    "       asyncctl [STORE] pause  --function NAME [--json]\n"
    "       asyncctl [STORE] resume --function NAME [--json]\n"
    "\n"
    "Looks at the calls that programs have stored, and changes them. 'retry' makes a\n"
    "call due now, with all its attempts. Without an ID or a state, it takes only the\n"
    "calls that have failed. 'cancel' removes pending calls and interrupts running ones.\n"
    "'retry' and 'delete' leave running calls alone while their lease holds, which is\n"
    "until 'due'. No process starts a paused function's calls.\n"
    "\n"
    "STORE, unless ASYNC_STORE is set:\n"
    "  -s, --store LOCATION  sqlite:PATH or postgresql://...\n"
    "  -p, --program NAME    the default SQLite file of that program\n"
    "CHOICE:\n"
    "  ID...                 these calls\n"
    "      --state STATE     pending, running or dead\n"
    "      --function NAME\n"
    "      --batch NAME\n"
    "      --contains TEXT   in the arguments, as JSON has them, or in the error\n"
    "      --all\n"
    "\n"
    "Example:\n"
    "  asyncctl -p shop list --state dead\n"
    "  asyncctl -p shop retry 17\n"
    "\n"
    "Exit status: 0 on success; 1 if the store fails, or an ID names no call to show or change;\n"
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
    char *location, *program, *state, *function, *batch, *text;
    gboolean all, json, help, version;
    const char *command;
    GArray *ids; /* gint64 */
    batch_name written_batch;
} options;

static bool is(const char *word, const char *expected)
{
    return g_strcmp0(word, expected) == 0;
}

static const struct change {
    const char *command, *done;
    store_statement statement;
    const char *spared;
} changes[] = {{"retry", "retried", SQL_RETRY, ", or it is running"},
               {"cancel", "cancelled", SQL_CANCEL, ", or it is dead"},
               {"delete", "deleted", SQL_DELETE, ", or it is running"}};

static const struct change *find_change(const char *command)
{
    for (size_t i = 0; i < G_N_ELEMENTS(changes); i++) {
        if (is(command, changes[i].command))
            return &changes[i];
    }
    return NULL;
}

/* Returns what is wrong with the words that are no options, or NULL. */
static const char *read_command(options *chosen, int count, char **words)
{
    const char *command = chosen->command = count > 1 ? words[1] : NULL;
    bool switches = is(command, "pause") || is(command, "resume"), counts = is(command, "stats");
    bool narrows = count > 2 || chosen->state || chosen->text || chosen->all;
    if (!find_change(command) && !switches && !counts && !is(command, "list") &&
        !is(command, "show"))
        return "the commands are stats, list, show, retry, cancel, delete, pause and resume";
    if (counts && (narrows || chosen->function))
        return "'stats' is for the whole store, or for one --batch";
    if (switches && (narrows || chosen->batch || !chosen->function))
        return "name one function, with --function";
    chosen->ids = g_array_new(FALSE, FALSE, sizeof(gint64));
    for (int i = 2; i < count; i++) {
        gint64 id;
        if (!g_ascii_string_to_signed(words[i], 10, 1, G_MAXINT64, &id, NULL))
            return "after the command come only ids, which are numbers from 1";
        g_array_append_val(chosen->ids, id);
    }
    if (is(command, "show") && count == 2)
        return "'show' needs an id";
    if (find_change(command) && !narrows && !chosen->function && !chosen->batch)
        return "choose the calls: ids, --state, --function, --batch, --contains or --all";
    if (chosen->batch && !batch_name_write(&chosen->written_batch, chosen->batch))
        return "a batch's name has at most 512 bytes";
    if (chosen->text && (!*chosen->text || !g_utf8_validate(chosen->text, -1, NULL)))
        return "--contains needs some text, in UTF-8";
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
        {"batch", .arg = G_OPTION_ARG_FILENAME, .arg_data = &chosen->batch},
        {"contains", .arg = G_OPTION_ARG_FILENAME, .arg_data = &chosen->text},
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

/* How far a statement has got through the chosen calls, some at a time. */
typedef struct {
    int64_t last_id, count;
    bool changes_calls, is_complete;
    GPtrArray *columns; /* copies, since a reader that blocks must not hold a transaction open */
} progress;

static void note_row(const char *const *columns, void *going)
{
    progress *self = going;
    self->count++;
    self->is_complete = self->changes_calls && !column_number(columns[1]);
    self->last_id = MAX(self->last_id, column_number(columns[0]));
    for (int i = 0; self->columns && i < LISTED_COLUMNS; i++)
        g_ptr_array_add(self->columns, g_strdup(columns[i]));
}

static bool run_step(store_connection *store, store_statement statement, const store_value *values,
                     progress *done, store_error *why)
{
    bool writes = statement != SQL_LIST;
    store->driver->begin(store, writes, TIMEOUT_MS, why);
    if (writes && statement != SQL_PAUSE && statement != SQL_RESUME)
        store_run(store, SQL_LOCK, NO_VALUES);
    store_query(store, statement, values, note_row, done);
    if (writes)
        store->driver->commit(store, true);
    return store->driver->finish(store);
}

/* Returns 0 for any. */
static int64_t id_at(const options *chosen, guint index)
{
    return chosen->ids->len > 0 ? g_array_index(chosen->ids, gint64, index) : 0;
}

/* Counts the calls in `out`. */
static bool go_through_calls(const options *chosen, int64_t id, store_connection *store,
                             store_statement statement, printer *out, store_error *why)
{
    g_autoptr(GPtrArray) columns = g_ptr_array_new_with_free_func(g_free);
    progress done = {id > 0 ? id - 1 : 0, .changes_calls = statement != SQL_LIST,
                     .columns = statement == SQL_LIST ? columns : NULL};
    do {
        done.count = 0;
        if (!run_step(store, statement,
                      VALUES(NUMBER(done.last_id), NUMBER(id > 0 ? id : INT64_MAX),
                             TEXT(chosen->state), TEXT(chosen->function),
                             TEXT(chosen->batch ? chosen->written_batch.text : NULL),
                             TEXT(chosen->text), NUMBER(id == 0 && !chosen->state)),
                      &done, why))
            return false;
        for (guint i = 0; i < columns->len; i += LISTED_COLUMNS)
            print_row((char *const *)columns->pdata + i, out);
        g_ptr_array_set_size(columns, 0);
        out->rows += statement == SQL_LIST ? 0 : done.count;
    } while (done.count > 0 && !done.is_complete);
    return true;
}

static bool switch_function(const options *chosen, store_connection *store, store_error *why)
{
    bool pauses = is(chosen->command, "pause");
    progress done = {0};
    if (!run_step(store, pauses ? SQL_PAUSE : SQL_RESUME, VALUES(TEXT(chosen->function)), &done,
                  why))
        return false;
    print_switch(chosen->function, pauses, done.count > 0, chosen->json);
    store_tally *first = NULL;
    for (const store_tally *each = pauses && tally_read(store, TIMEOUT_MS, &first, why) ? first
                                                                                        : NULL;
         each; each = each->next) {
        if (is(each->function, chosen->function) &&
            each->pending + each->delayed + each->running + each->dead == 0)
            fputs("asyncctl: no call is stored under that name now; 'stats' shows the names\n",
                  stderr);
    }
    tally_free(first);
    return true;
}

static bool count_functions(const options *chosen, store_connection *store, store_error *why)
{
    printer out = {.is_json = chosen->json, .is_list = true};
    store_tally *first;
    g_autoptr(GHashTable) circles =
        tally_read(store, TIMEOUT_MS, &first, why) ? circles_find(store, TIMEOUT_MS, why) : NULL;
    for (const store_tally *each = first; each && circles; each = each->next)
        print_tally(each, g_hash_table_lookup(circles, each->function), &out);
    if (circles)
        print_end(&out);
    tally_free(first);
    return circles != NULL;
}

static bool count_batch(const options *chosen, store_connection *store, store_error *why)
{
    async_batch_counts counts = {0};
    store->driver->begin(store, false, TIMEOUT_MS, why);
    store_query(store, SQL_COUNT_BATCH, VALUES(TEXT(chosen->written_batch.text)), batch_note_counts,
                &counts);
    if (!store->driver->finish(store))
        return false;
    print_batch(chosen->batch, &counts, chosen->json);
    return true;
}

/* It goes on after an id that names no call, and fails in the end. */
static bool act_on_calls(const options *chosen, store_connection *store, store_error *why)
{
    const struct change *change = find_change(chosen->command);
    guint ids = chosen->ids->len;
    printer out = {.is_json = chosen->json,
                   .is_list = is(chosen->command, "list") || (!change && ids > 1 && chosen->json)};
    /* Else a chosen call would start, once those that it waits for are gone. */
    for (guint i = 0; change && change->statement != SQL_RETRY && i < MAX(ids, 1); i++) {
        if (!go_through_calls(chosen, id_at(chosen, i), store, SQL_HOLD, &(printer){0}, why))
            return false;
    }
    g_autoptr(GString) missing = g_string_new(NULL);
    for (guint i = 0; i < MAX(ids, 1); i++) {
        int64_t id = id_at(chosen, i), before = out.rows;
        if (!go_through_calls(chosen, id, store, change ? change->statement : SQL_LIST, &out, why))
            return false;
        if (id > 0 && out.rows == before && !is(chosen->command, "list"))
            g_string_append_printf(missing, "%s%" PRId64, missing->len > 0 ? " or " : "", id);
    }
    if (change)
        printf(chosen->json ? "{\"%s\": %" PRId64 "}\n" : "%s %" PRId64 "\n", change->done,
               out.rows);
    print_end(&out);
    bool is_narrowed = chosen->state || chosen->function || chosen->batch || chosen->text;
    snprintf(why->text, sizeof why->text, "there is no call %s%s%s", missing->str,
             is_narrowed ? " that fits the options" : "", change ? change->spared : "");
    return missing->len == 0;
}

static bool act(const options *chosen, store_connection *store, store_error *why)
{
    if (is(chosen->command, "pause") || is(chosen->command, "resume"))
        return switch_function(chosen, store, why);
    if (!is(chosen->command, "stats"))
        return act_on_calls(chosen, store, why);
    return (chosen->batch ? count_batch : count_functions)(chosen, store, why);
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
