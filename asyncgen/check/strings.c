#include "check/strings.h"

#include "base/words.h"

#include <string.h>

/* Returns "len" for buf_len, bufLen, LEN and len2. The caller frees it. */
static char *last_word(const char *name)
{
    size_t end = strlen(name);
    while (end > 0 && !g_ascii_isalpha(name[end - 1]))
        end--;
    size_t start = end;
    while (start > 0 && g_ascii_isalpha(name[start - 1])) {
        start--;
        if (start > 0 && g_ascii_isupper(name[start]) && g_ascii_islower(name[start - 1]))
            break;
    }
    return g_ascii_strdown(name + start, (gssize)(end - start));
}

static bool may_be_length(const c_parameter *parameter)
{
    static const char *const endings[] = {"len", "length", "size", "sz", "byte", "bytes"};
    if (!type_is_integer(parameter->type))
        return false;
    g_autofree char *word = last_word(parameter->name);
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++) {
        if (g_str_has_suffix(word, endings[i]))
            return true;
    }
    return parameter->is_size || parameter->is_unnamed ||
           IS_ONE_OF(word, "n", "nb", "num", "count", "cnt");
}

static bool points_to_const_char(const c_parameter *parameter)
{
    return type_points_to_char(parameter->type) && parameter->type->target->is_const;
}

const c_parameter *find_length(const c_function *function, guint position)
{
    const c_parameter *found = NULL;
    FOR_EACH (const c_parameter, parameter, function->parameters) {
        if (may_be_length(parameter)) {
            found = parameter;
            if (parameter_index > position)
                break;
        }
    }
    return found;
}

const c_parameter *find_end(const c_function *function, guint position)
{
    if (position + 1 == function->parameters->len)
        return NULL;
    const c_parameter *next = function->parameters->pdata[position + 1];
    g_autofree char *word = last_word(next->name);
    return points_to_const_char(next) && IS_ONE_OF(word, "end", "limit", "last", "stop") ? next
                                                                                         : NULL;
}

bool is_surely_string(const c_function *function, guint position)
{
    const GPtrArray *parameters = function->parameters;
    const c_parameter *parameter = parameters->pdata[position];
    bool is_an_end = position > 0 && points_to_const_char(parameters->pdata[position - 1]) &&
                     find_end(function, position - 1);
    return points_to_const_char(parameter) && !parameter->is_typedef && !parameter->array_length &&
           !is_an_end && !find_length(function, position) && !find_end(function, position);
}
