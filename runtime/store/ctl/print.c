#include "store/ctl/print.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>

enum { COLUMN_WIDTH = 60 };

/* The columns of SQL_LIST. */
enum {
    ID,
    FAILURES,
    FUNCTION,
    SIGNATURE,
    STATE,
    CREATED,
    DUE,
    RUNNER,
    STARTED,
    BATCH,
    AFTER,
    PRIORITY,
    ERROR,
    ARGUMENTS
};

static const char *const column_names[] = {"id",      "failures", "function", "signature", "state",
                                           "created", "due",      "runner",   "started",   "batch",
                                           "after",   "priority", "error",    "arguments"};

_Static_assert(G_N_ELEMENTS(column_names) == LISTED_COLUMNS, "each column has a name");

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

/* Returns it for g_free(). One that is no text keeps its escapes, which say more than U+FFFD. */
static char *read_batch_name(const char *written)
{
    g_autofree char *name = g_uri_unescape_string(written, NULL);
    return g_strdup(name && g_utf8_validate(name, -1, NULL) ? name : written);
}

void print_row(char *const *stored, printer *self)
{
    char *row[LISTED_COLUMNS];
    memcpy(row, stored, sizeof row);
    g_autofree char *batch = read_batch_name(row[BATCH]), *after = read_batch_name(row[AFTER]);
    row[BATCH] = batch;
    row[AFTER] = after;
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

static void print_circle(GHashTable *circle, bool is_json)
{
    g_autoptr(GList) names =
        circle ? g_list_sort(g_hash_table_get_keys(circle), (GCompareFunc)strcmp) : NULL;
    fputs(is_json ? ", \"circle\": ["
          : names ? " (in or behind a circle of batches that wait for each other: "
                  : "",
          stdout);
    for (const GList *each = names; each; each = each->next) {
        g_autofree char *name = read_batch_name(each->data);
        json_auto_t *quoted = json_string(name);
        if (is_json)
            json_dumpf(quoted, stdout, JSON_ENCODE_ANY);
        else
            print_text(name, COLUMN_WIDTH);
        fputs(each->next ? ", " : "", stdout);
    }
    fputs(is_json ? "]" : names ? ")" : "", stdout);
}

void print_tally(const store_tally *tally, GHashTable *circle, printer *self)
{
    bool is_first = self->rows++ == 0;
    if (self->is_json) {
        printf("%s{\"pending\": %" PRId64 ", \"running\": %" PRId64 ", \"dead\": %" PRId64
               ", \"stranded\": %" PRId64 ", \"in_line\": %" PRId64 ", \"oldest_seconds\": %" PRId64
               ", \"paused\": %s",
               is_first ? "[\n" : ",\n", tally->pending, tally->running, tally->dead,
               tally->stranded, tally->in_line, tally->oldest_ms / 1000,
               tally->is_paused ? "true" : "false");
        printf(", \"delayed\": %" PRId64 ", \"blocked\": %" PRId64, tally->delayed, tally->blocked);
        print_circle(circle, true);
        print_json_member("function", tally->function);
        putchar('}');
        return;
    }
    if (is_first)
        printf("%-9s %-9s %-9s %-9s %s\n", "PENDING", "RUNNING", "DEAD", "OLDEST", "FUNCTION");
    g_autofree char *oldest = tally->pending > tally->blocked
                                  ? g_strdup_printf("%" PRId64 "s", tally->oldest_ms / 1000)
                                  : g_strdup("-");
    printf("%-9" PRId64 " %-9" PRId64 " %-9" PRId64 " %-9s ", tally->pending, tally->running,
           tally->dead, oldest);
    print_text(tally->function, -1);
    fputs(tally->is_paused ? " (paused)" : "", stdout);
    if (tally->delayed > 0)
        printf(" (and %" PRId64 " delayed)", tally->delayed);
    if (tally->blocked > 0)
        printf(" (%" PRId64 " waiting for a batch)", tally->blocked);
    print_circle(circle, false);
    if (tally->stranded > 0)
        printf(" (%" PRId64 " stranded: no running program can take them)", tally->stranded);
    if (tally->in_line > 0)
        printf(" (%" PRId64 " in line: an earlier call has their key)", tally->in_line);
    putchar('\n');
}

void print_end(const printer *self)
{
    if (self->is_json && self->is_list)
        puts(self->rows > 0 ? "\n]" : "[]");
}

void print_batch(const char *name, const async_batch_counts *counts, bool is_json)
{
    if (!is_json)
        printf("%-9s %-9s %-9s %-9s %-9s BATCH\n", "PENDING", "RUNNING", "DONE", "DEAD",
               "CANCELLED");
    printf(is_json ? "{\"pending\": %lld, \"running\": %lld, \"done\": %lld, \"dead\": %lld, "
                     "\"cancelled\": %lld"
                   : "%-9lld %-9lld %-9lld %-9lld %-9lld ",
           counts->pending, counts->running, counts->done, counts->dead, counts->cancelled);
    if (is_json)
        print_json_member("batch", name);
    else
        print_text(name, -1);
    puts(is_json ? "}" : "");
}

void print_switch(const char *function, bool is_paused, bool has_changed, bool is_json)
{
    if (is_json) {
        printf("{\"paused\": %s, \"changed\": %s", is_paused ? "true" : "false",
               has_changed ? "true" : "false");
        print_json_member("function", function);
        puts("}");
    } else {
        print_text(function, -1);
        puts(is_paused ? (has_changed ? " is paused" : " was paused already")
                       : (has_changed ? " is resumed" : " was not paused"));
    }
}
