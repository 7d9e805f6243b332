/* Generated code comes after the source, whose macros may have any name that it uses. Those are
 * put aside, and brought back only where the user's own words need them. */
#include "emit/emitter.h"

#include "base/embedded.h"
#include "base/words.h"

#include <string.h>

/* Returns the next name outside comments and strings, or NULL. */
static const char *next_name(const char *at)
{
    for (; *at != '\0'; at++) {
        if (g_ascii_isalpha(*at) || *at == '_')
            return at;
        const char *close = at[0] == '/' && at[1] == '*' ? strstr(at + 2, "*/") : NULL;
        if (close)
            at = close + 1;
        else if (*at == '#' && g_str_has_prefix(at, "#if")) /* a test is meant to see them */
            at += strcspn(at, "\n") - 1;
        else if (*at == '"' && strpbrk(at + 1, "\"\n"))
            at += 1 + strcspn(at + 1, "\"\n");
        else if (*at == '\'' && at[1] == '"')
            at++;
        while (g_ascii_isdigit(*at) && g_ascii_isalnum(at[1]))
            at++;
    }
    return NULL;
}

GHashTable *find_words(arena *memory, const char *code)
{
    GHashTable *words = arena_table(memory);
    for (const char *at = code; (at = next_name(at)); at += identifier_length(at))
        g_hash_table_add(words, arena_text(memory, at, identifier_length(at)));
    return words;
}

/* The compiler's own macros, and ours, are wanted. A source may still redefine a keyword of gcc's.
 */
static bool is_wanted(const char *name)
{
    return g_ascii_strncasecmp(name, "async", strlen("async")) == 0 ||
           (g_str_has_prefix(name, "__") &&
            !(g_ascii_islower(name[2]) && g_str_has_suffix(name, "__")));
}

/* Generated code is long and repeats a few names, so most are known again without a look-up. */
static void put_aside(const emitter *emit, const char *code)
{
    const char *recent[509] = {0};
    size_t length;
    for (const char *at = code; (at = next_name(at)); at += length) {
        length = identifier_length(at);
        if (length >= strlen("async") && memcmp(at, "async", strlen("async")) == 0)
            continue;
        const char **earlier = &recent[((guchar)at[0] * 961U + (guchar)at[length / 2] * 31U +
                                        (guchar)at[length - 1] + length * 131) %
                                       G_N_ELEMENTS(recent)];
        if (*earlier && memcmp(*earlier, at, length) == 0 && !g_ascii_isalnum((*earlier)[length]) &&
            (*earlier)[length] != '_')
            continue;
        *earlier = at;
        g_autofree char *name = g_strndup(at, length);
        const char *macro = is_wanted(name) ? NULL : g_hash_table_lookup(emit->unit->macros, name);
        if (macro)
            scope_append_once(emit->macros, "macro", macro);
    }
}

bool find_harmful_macros(const emitter *emit, const char *code)
{
    put_aside(emit, embedded_text("asyncrt_base.h"));
    put_aside(emit, embedded_text("asyncrt_abi.h"));
    put_aside(emit, code);
    return emit->macros.items->len > 0;
}

/* A parameter is what it is, even if a macro takes its name further down. */
static bool uses_macro(const emitter *emit, const c_function *function, const char *text)
{
    for (const char *at = text; at && (at = next_name(at)); at += identifier_length(at)) {
        const char *name = arena_text(emit->memory, at, identifier_length(at));
        if (g_hash_table_contains(emit->unit->macros, name) &&
            !find_parameter(function, name, &(guint){0}))
            return true;
    }
    return false;
}

void describe_tag_macros(const emitter *emit, scope *values, const annotated_function *function)
{
    const c_function *code = function->code;
    bool needs_macros = uses_macro(emit, code, function->drop);
    FOR_EACH (const ownership_tag, tag, function->tags)
        needs_macros |= uses_macro(emit, code, tag->count) ||
                        uses_macro(emit, code, tag->acquire) ||
                        uses_macro(emit, code, tag->dispose);
    FOR_EACH (const function_policy, policy, function->policies)
        needs_macros |= uses_macro(emit, code, policy->key);
    FOR_EACH (const default_value, given, function->defaults)
        needs_macros |= !given->is_string && uses_macro(emit, code, given->value);
    scope_set_flag(values, "needs_macros", needs_macros);
}
