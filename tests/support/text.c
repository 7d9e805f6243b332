/* Strings that live as long as the test, and assertions about them. */
#include "support/internal.h"
#include "support/test.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

typedef struct kept_text {
    struct kept_text *next;
    char text[];
} kept_text;

/* Every string handed out, so that a leak checker finds them reachable. */
static kept_text *_Atomic kept_texts;

char *format_text_list(const char *format, va_list arguments)
{
    char *text = NULL;
    int length = vasprintf(&text, format, arguments);
    ck_assert_int_ge(length, 0);

    kept_text *kept = malloc(sizeof *kept + (size_t)length + 1);
    ck_assert_ptr_nonnull(kept);
    memcpy(kept->text, text, (size_t)length + 1);
    free(text);
    kept->next = atomic_exchange(&kept_texts, kept);
    return kept->text;
}

char *format_text(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = format_text_list(format, arguments);
    va_end(arguments);
    return text;
}

void assert_part_at(const char *file, int line, const char *text, const char *part, bool wanted)
{
    bool found = strstr(text, part) != NULL;
    if (found != wanted)
        fail_at(file, line, "%s \"%s\" in:\n%.20000s", wanted ? "no" : "unwanted", part, text);
}
