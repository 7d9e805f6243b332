/* Identifiers, and finding the one that a user meant. */
#ifndef ASYNCGEN_BASE_WORDS_H
#define ASYNCGEN_BASE_WORDS_H

#include "base/arena.h"

#include <stdbool.h>

/** Returns the length of the C identifier that starts `text`, or 0. */
size_t identifier_length(const char *text);

bool is_identifier(const char *text);

/** Returns the end of such as "->head.name". */
const char *skip_members(const char *at);

/** Returns the end of the comment or the literal that starts at `at`, with a slash or a quote. */
const char *skip_token(const char *at, const char *end);

/** Returns whether the word is a keyword that a type's name can start with. */
bool is_type_keyword(const char *word);

/** Returns whether the bytes hold an '@', or something that may stand for one. */
bool has_at_sign(const char *text, size_t length);

/** Returns whether they hold such a stand-in. */
bool has_other_at_sign(const char *text, size_t length);

/** Adds the words of `line`, as a shell would split it. Returns false if a quote is not closed. */
bool split_words(arena *memory, const char *line, GPtrArray *words);

/** Returns a list of the words in an array that ends with NULL. */
GPtrArray *list_of_words(arena *memory, char *const *words);

/** Returns the words as a shell, or a response file, would have them. */
const char *quote_words(arena *memory, const GPtrArray *words);

/** Adds each of its arguments to a list of words. */
#define ADD_WORDS(list, ...) add_words(list, (const char *const[]){__VA_ARGS__, NULL})
void add_words(GPtrArray *list, const char *const *words);

/** Returns the parts of `text` between the separators, and then NULL. `text` may be NULL. */
char **split_text(arena *memory, const char *text, const char *separator);

/** Returns whether `word` is in a list that ends with NULL. */
#define IS_ONE_OF(word, ...) g_strv_contains((const char *const[]){__VA_ARGS__, NULL}, word)

/** A search for the nearest word: set `written`, consider each candidate, then read `nearest`. */
typedef struct {
    const char *written;
    const char *nearest; /* NULL unless one is close enough to be a slip */
    size_t distance;     /* in edits, ignoring letter case */
} spelling;

void spelling_consider(spelling *search, const char *candidate);

/** Returns "; did you mean 'nearest'?", or "". */
const char *spelling_hint(arena *memory, const spelling *search);

#endif
