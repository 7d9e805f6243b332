#include "base/words.h"

#include <string.h>

/* Longer words get no suggestion. */
enum { LONGEST_WORD = 63 };

size_t identifier_length(const char *text)
{
    if (g_ascii_isdigit(*text))
        return 0;
    size_t length = 0;
    while (g_ascii_isalnum(text[length]) || text[length] == '_')
        length++;
    return length;
}

bool is_identifier(const char *text)
{
    return *text != '\0' && text[identifier_length(text)] == '\0';
}

const char *skip_members(const char *at)
{
    for (;;) {
        size_t arrow = *at == '.' ? 1 : g_str_has_prefix(at, "->") ? 2 : 0;
        size_t name = arrow > 0 ? identifier_length(at + arrow) : 0;
        if (name == 0)
            return at;
        at += arrow + name;
    }
}

bool is_type_keyword(const char *word)
{
    return IS_ONE_OF(word, "struct", "union", "enum", "const", "volatile", "char", "short", "int",
                     "long", "signed", "unsigned", "float", "double", "void", "_Bool");
}

bool has_at_sign(const char *text, size_t length)
{
    return memchr(text, '@', length) || has_other_at_sign(text, length);
}

bool has_other_at_sign(const char *text, size_t length)
{
    static const char full_width[] = "\xEF\xBC\xA0";
    return memmem(text, length, "\\async", strlen("\\async")) ||
           memmem(text, length, full_width, strlen(full_width));
}

bool split_words(arena *memory, const char *line, GPtrArray *words)
{
    g_autoptr(GError) error = NULL;
    char **split;
    if (!g_shell_parse_argv(line, NULL, &split, &error))
        return error->code == G_SHELL_ERROR_EMPTY_STRING;
    arena_adopt(memory, split, (GDestroyNotify)g_strfreev);
    for (; *split; split++)
        g_ptr_array_add(words, *split);
    return true;
}

const char *quote_words(arena *memory, const GPtrArray *words)
{
    GString *line = g_string_new(NULL);
    FOR_EACH (const char, word, words) {
        g_string_append_c(line, '"');
        for (const char *at = word; *at; at++)
            g_string_append_printf(line, strchr("\"\\", *at) ? "\\%c" : "%c", *at);
        g_string_append(line, "\" ");
    }
    return arena_adopt(memory, g_string_free(line, FALSE), g_free);
}

const char *skip_token(const char *at, const char *end)
{
    if (at[0] == '/' && at[1] == '*') {
        const char *close = memmem(at + 2, (size_t)(end - at - 2), "*/", 2);
        return close ? close + 2 : end;
    }
    if (at[0] == '/' && at[1] != '/')
        return at + 1;
    char closer = (char)(*at == '/' ? '\n' : *at);
    for (at++; at < end && *at != closer && *at != '\n'; at++)
        at += *at == '\\' ? 1 + (at[1] == '\r') : 0;
    return MIN(at + 1, end);
}

void add_words(GPtrArray *list, const char *const *words)
{
    for (; *words; words++)
        g_ptr_array_add(list, (void *)*words);
}

char **split_text(arena *memory, const char *text, const char *separator)
{
    return arena_adopt(memory, g_strsplit(text ? text : "", separator, -1),
                       (GDestroyNotify)g_strfreev);
}

GPtrArray *list_of_words(arena *memory, char *const *words)
{
    GPtrArray *list = arena_list(memory);
    for (; *words; words++)
        g_ptr_array_add(list, *words);
    return list;
}

static bool same_letter(char a, char b)
{
    return g_ascii_tolower(a) == g_ascii_tolower(b);
}

/* Counts insertions, deletions, replacements and swaps of neighbours. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1];
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            size_t best = cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]);
            best = MIN(best, cost[i - 1][j] + 1);
            best = MIN(best, cost[i][j - 1] + 1);
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[a_length][b_length];
}

/* A bit for each letter in the word, whatever its case. */
static guint32 letters_of(const char *word)
{
    guint32 letters = 0;
    for (; *word; word++)
        letters |= 1U << (*word & 31);
    return letters;
}

void spelling_consider(spelling *search, const char *candidate)
{
    size_t written_length = strlen(search->written), candidate_length = strlen(candidate);
    size_t tolerance = candidate_length < 3 ? 0 : candidate_length < 8 ? 1 : 2;
    /* An edit changes the length by at most one, and takes away and adds at most one letter. */
    if (written_length > MIN(LONGEST_WORD, candidate_length + tolerance) ||
        candidate_length > MIN(LONGEST_WORD, written_length + tolerance) ||
        (size_t)__builtin_popcount(letters_of(search->written) ^ letters_of(candidate)) >
            2 * tolerance)
        return;
    size_t distance = edit_distance(search->written, written_length, candidate, candidate_length);
    /* Ties go by the alphabet, so that the order of the candidates does not matter. */
    if (distance <= tolerance &&
        (!search->nearest || distance < search->distance ||
         (distance == search->distance && strcmp(candidate, search->nearest) < 0))) {
        search->nearest = candidate;
        search->distance = distance;
    }
}

const char *spelling_hint(arena *memory, const spelling *search)
{
    return search->nearest ? arena_printf(memory, "; did you mean '%s'?", search->nearest) : "";
}
