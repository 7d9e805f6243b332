#include "store/ctl/print.h"

#include <glib.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>

enum { COLUMN_WIDTH = 60 };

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

static void print_line(const store_row *row, bool is_first)
{
    if (is_first)
        printf("%-8s %-8s %-8s %-20s %s\n", "ID", "STATE", "FAILURES", "CREATED", "CALL");
    printf("%-8" PRId64 " %-8s %-8d %-20s ", row->id, row->state, row->attempts, row->created);
    print_text(row->function, -1);
    putchar(' ');
    print_text(row->arguments, COLUMN_WIDTH);
    if (row->error) {
        fputs(": ", stdout);
        print_text(row->error, COLUMN_WIDTH);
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

void print_row(const store_row *row, void *out)
{
    printer *self = out;
    bool is_first = self->rows++ == 0;
    const char *const details[][2] = {{"function", row->function}, {"signature", row->signature},
                                      {"state", row->state},       {"created", row->created},
                                      {"due", row->due},           {"error", row->error}};
    if (self->is_json) {
        printf("%s{\"id\": %" PRId64 ", \"failures\": %d",
               !self->is_list ? ""
               : is_first     ? "[\n"
                              : ",\n",
               row->id, row->attempts);
        for (size_t i = 0; i < G_N_ELEMENTS(details); i++)
            print_json_member(details[i][0], details[i][1]);
        print_json_arguments(row->arguments);
        fputs(self->is_list ? "}" : "}\n", stdout);
    } else if (self->is_list) {
        print_line(row, is_first);
    } else {
        printf("%-10s %" PRId64 "\n%-10s %d", "id", row->id, "failures", row->attempts);
        for (size_t i = 0; i <= G_N_ELEMENTS(details); i++) {
            bool is_detail = i < G_N_ELEMENTS(details);
            printf("\n%-10s ", is_detail ? details[i][0] : "arguments");
            print_text(is_detail ? details[i][1] : row->arguments, -1);
        }
        putchar('\n');
    }
}

void print_end(const printer *out)
{
    if (out->is_json && out->is_list)
        puts(out->rows > 0 ? "\n]" : "[]");
}
