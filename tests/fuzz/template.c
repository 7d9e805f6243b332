/* A template. They are built in, so the parser aborts on a bad one; here it comes back. */
#include "base/embedded.h"
#include "emit/template_syntax.h"
#include "fuzz/fuzz.h"

#include <setjmp.h>

static char *text;
static jmp_buf refusal;

const char *embedded_text(const char *name)
{
    return g_str_equal(name, "fuzz") ? text : "a part {{>part}}\n";
}

/* GLib would keep every name for ever. */
GQuark g_quark_from_string(const char *string)
{
    return g_str_hash(string) | 1;
}

void g_log(const char *log_domain, GLogLevelFlags log_level, const char *format, ...)
{
    (void)log_domain, (void)log_level, (void)format;
    longjmp(refusal, 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static arena *memory;
    memory = arena_new();
    text = input_as_text(bytes, size);
    if (setjmp(refusal) == 0)
        require(template_parse(memory, "fuzz") != NULL);
    arena_free(memory);
    free(text);
    return 0;
}
