#include "store/codec.h"

#include "base/scalar.h"
#include "base/text.h"
#include "call/builder.h"
#include "store/catalog.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ---- Encoding ---- */

locale_t codec_enter_locale(void)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    return plain ? uselocale(plain) : plain;
}

void codec_leave_locale(locale_t previous)
{
    freelocale(uselocale(previous));
}

static void write_hex(text_buffer *out, const char *bytes, size_t size)
{
    text_add(out, "{\"hex\": \"");
    for (size_t i = 0; i < size && out->status == ASYNC_OK; i++)
        text_printf(out, "%02x", (unsigned char)bytes[i]);
    text_add(out, "\"}");
}

static void write_bytes(text_buffer *out, const char *bytes, size_t size)
{
    size = size <= LARGEST_ARGUMENTS ? size : LARGEST_ARGUMENTS + 1; /* enough to be refused */
    for (size_t at = 0, length; at < size; at += length) {
        if ((length = utf8_length(bytes + at, size - at)) == 0) {
            write_hex(out, bytes, size);
            return;
        }
    }
    text_add(out, "\"");
    for (size_t i = 0; i < size; i++) {
        unsigned char byte = (unsigned char)bytes[i];
        if (byte == '"' || byte == '\\' || byte == '\n')
            text_printf(out, "\\%c", byte == '\n' ? 'n' : byte);
        else if (byte < ' ' || byte == 0x7F)
            text_printf(out, "\\u%04x", byte);
        else
            text_add_bytes(out, &bytes[i], 1);
    }
    text_add(out, "\"");
}

typedef struct {
    char text[64];
} real_text;

/* Returns the fewest digits that read back as the same number. */
static real_text shortest_real(long double value, size_t size)
{
    real_text made;
    for (int digits = FLT_DIG; digits <= DECIMAL_DIG; digits++) {
        snprintf(made.text, sizeof made.text, "%.*Lg", digits, value);
        scalar again = scalar_parse_real(made.text, NULL, size);
        if (scalar_real(&again, size) == value)
            break;
    }
    return made;
}

static void write_real(text_buffer *out, const char *bytes, size_t size)
{
    long double value = scalar_real(bytes, size);
    scalar plain = scalar_parse_real("NaN", NULL, size);
    if (isnan(value) && memcmp(bytes, &plain, size) != 0) { /* it has a sign or a payload */
        write_hex(out, bytes, size);
        return;
    }
    if (!isfinite(value)) {
        text_add(out, isnan(value) ? "\"NaN\"" : value > 0 ? "\"Infinity\"" : "\"-Infinity\"");
        return;
    }
    text_add(out, shortest_real(value, size).text);
}

static uint64_t bits_of(const async_abi_enumerator *enumerator, size_t size)
{
    scalar value = scalar_of_integer((uint64_t)enumerator->value, size);
    return scalar_unsigned(&value, size);
}

/* Writes every name that has this value, as "A=B", after `before`. Returns whether there is one. */
static bool write_names(text_buffer *out, const async_abi_field *field, uint64_t bits,
                        const char *before)
{
    bool is_named = false;
    for (const async_abi_enumerator *each = field->detail->enumerators; each->name; each++) {
        if (bits_of(each, field->size) == bits) {
            text_printf(out, "%s%s", is_named ? "=" : before, each->name);
            is_named = true;
        }
    }
    return is_named;
}

/* Writes an enum by its name, or flags as "A|B". Returns false if it has to stay a number. */
static bool write_enum(text_buffer *out, const async_abi_field *field, const char *bytes)
{
    size_t start = out->length;
    uint64_t bits = scalar_unsigned(bytes, field->size);
    if (!write_names(out, field, bits, "\"")) {
        uint64_t left = bits;
        while (left != 0 && write_names(out, field, left & -left, left == bits ? "\"" : "|"))
            left &= left - 1;
        if (left != 0 || bits == 0) {
            out->length = start;
            return false;
        }
    }
    text_add(out, "\"");
    return true;
}

static void write_value(text_buffer *out, const async_abi_field *field, const char *bytes);

static void write_members(text_buffer *out, const async_abi_field *members, size_t count,
                          const char *owner)
{
    text_add(out, "{");
    for (size_t i = 0; i < count; i++) {
        text_printf(out, "%s\"%s\": ", i > 0 ? ", " : "", members[i].name);
        write_value(out, &members[i], owner + members[i].offset);
    }
    text_add(out, "}");
}

static void write_elements(text_buffer *out, const async_abi_field *element, size_t count,
                           const char *first)
{
    text_add(out, "[");
    for (size_t i = 0; i < count && out->status == ASYNC_OK; i++) {
        text_add(out, i > 0 ? ", " : "");
        write_value(out, element, first + i * element->size);
    }
    text_add(out, "]");
}

static void write_target(text_buffer *out, const async_abi_field *field, const char *target)
{
    if (!target)
        text_add(out, "null");
    else if (field->format == ASYNC_ABI_STRING)
        write_bytes(out, target, strlen(target));
    else if (field->format == ASYNC_ABI_BYTES)
        write_bytes(out, target, copy_count(target));
    else if (field->format == ASYNC_ABI_OBJECT)
        write_value(out, field->detail->inner, target);
    else
        write_elements(out, field->detail->inner, copy_count(target), target);
}

static void write_value(text_buffer *out, const async_abi_field *field, const char *bytes)
{
    size_t size = field->size;
    if (field_detail(field)->enumerators && field->format != ASYNC_ABI_OPAQUE &&
        write_enum(out, field, bytes))
        return;
    switch (field->format) {
    case ASYNC_ABI_OPAQUE:
        write_hex(out, bytes, size);
        break;
    case ASYNC_ABI_BOOL:
        text_add(out, scalar_unsigned(bytes, size) ? "true" : "false");
        break;
    case ASYNC_ABI_SIGNED:
        text_printf(out, "%" PRId64, scalar_signed(bytes, size));
        break;
    case ASYNC_ABI_UNSIGNED:
        text_printf(out, "%" PRIu64, scalar_unsigned(bytes, size));
        break;
    case ASYNC_ABI_REAL:
        write_real(out, bytes, size);
        break;
    case ASYNC_ABI_RECORD:
        write_members(out, field->detail->inner, field->detail->inner_count, bytes);
        break;
    case ASYNC_ABI_ARRAY:
        write_elements(out, field->detail->inner, size / field->detail->inner->size, bytes);
        break;
    case ASYNC_ABI_BYTE_ARRAY:
        while (size > 0 && bytes[size - 1] == '\0')
            size--;
        write_bytes(out, bytes, size);
        break;
    default:
        write_target(out, field, scalar_load(bytes, size).pointer);
    }
}

async_status codec_encode(async_future *call, char **json)
{
    *json = NULL;
    locale_t previous = codec_enter_locale();
    if (!previous)
        return ASYNC_NO_MEMORY;
    text_buffer out = text_on_heap(LARGEST_ARGUMENTS);
    write_members(&out, call->function->parameters, call->function->parameter_count,
                  call_frame(call));
    codec_leave_locale(previous);
    *json = text_take(&out);
    return out.status;
}

char *codec_quote(const char *text)
{
    text_buffer out = text_on_heap(LARGEST_ARGUMENTS);
    write_bytes(&out, text, strlen(text));
    return text_take(&out);
}

/* ---- Decoding. The function's fields lead the way, so it nests no deeper than they do. ---- */

/* The names that lead to a value, from the innermost. */
typedef struct trail {
    const struct trail *outer;
    const char *name;
} trail;

typedef struct {
    const char *at;
    async_abi_builder *builder;
    const trail *path;
    bool is_own;
    bool is_unfit; /* some value is more than its parameter can hold */
} reader;

/* Returns whether to read on. What its own function has stored always fits, unless it is damaged.
 */
static bool note_fit(reader *in, bool fits)
{
    in->is_unfit |= !fits;
    return fits || !in->is_own;
}

/* Moves past white space, and past `token` if that comes next. */
static bool accept(reader *in, const char *token)
{
    in->at += strspn(in->at, " \t\r\n");
    bool found = strncmp(in->at, token, strlen(token)) == 0;
    in->at += found ? strlen(token) : 0;
    return found;
}

static bool accept_key(reader *in, const char *name)
{
    reader ahead = *in;
    bool found =
        accept(&ahead, "\"") && accept(&ahead, name) && accept(&ahead, "\"") && accept(&ahead, ":");
    in->at = found ? ahead.at : in->at;
    return found;
}

/* ---- Bytes, as a string or as {"hex": "..."} ---- */

/* Returns the value of that many hexadecimal digits, or -1. */
static long read_hex(reader *in, int digits)
{
    static const char alphabet[] = "0123456789abcdef";
    long value = 0;
    for (; digits > 0; digits--, in->at++) {
        const char *digit = *in->at >= '0' ? strchr(alphabet, *in->at | 0x20) : NULL;
        if (!digit)
            return -1;
        value = value * 16 + (digit - alphabet);
    }
    return value;
}

/* Returns the next byte of a string, or -1. Only ASCII is ever written as an escape. */
static long read_character(reader *in)
{
    static const char escapes[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    if ((unsigned char)*in->at < ' ')
        return -1;
    if (*in->at != '\\')
        return (unsigned char)*in->at++;
    char letter = *++in->at;
    const char *known = letter ? strchr(escapes, letter) : NULL;
    in->at += letter != '\0';
    long value = known ? meanings[known - escapes] : letter == 'u' ? read_hex(in, 4) : -1;
    return value < 0x80 ? value : -1;
}

/* Returns how many there are, or -1 if that is more than `capacity`. With NULL it only counts. */
static long read_bytes(reader *in, char *bytes, size_t capacity)
{
    bool is_hex = accept(in, "{");
    if ((is_hex && !accept_key(in, "hex")) || !accept(in, "\""))
        return -1;
    size_t size = 0;
    for (; *in->at != '"'; size++) {
        long byte = is_hex ? read_hex(in, 2) : read_character(in);
        if (byte < 0 || size == capacity)
            return -1;
        if (bytes)
            bytes[size] = (char)byte;
    }
    in->at++;
    return !is_hex || accept(in, "}") ? (long)size : -1;
}

static long count_bytes(const reader *in)
{
    return read_bytes(&(reader){.at = in->at}, NULL, SIZE_MAX);
}

char *codec_unquote(const char *json)
{
    reader in = {.at = json};
    long size = count_bytes(&in);
    char *text = size >= 0 ? calloc((size_t)size + 1, 1) : NULL;
    if (text)
        read_bytes(&in, text, (size_t)size);
    return text;
}

/* ---- Numbers ---- */

/* Takes a truth value too, and a real number that is whole. */
static bool read_integer(reader *in, const async_abi_field *field, char *bytes)
{
    bool is_true = accept(in, "true"), is_negative = *in->at == '-', is_exact = true;
    uint64_t magnitude = is_true;
    if (is_true || accept(in, "false")) {
        is_exact = !in->is_own || field->format == ASYNC_ABI_BOOL;
    } else if (in->at[is_negative] >= '0' && in->at[is_negative] <= '9') {
        char *end, *real_end;
        errno = 0;
        magnitude = strtoull(in->at + is_negative, &end, 10);
        is_exact = errno == 0;
        if (*end && strchr(".eE", *end)) {
            long double real = strtold(in->at + is_negative, &real_end);
            is_exact = !in->is_own && real <= 0x1p53L && real == (long double)(uint64_t)real;
            magnitude = is_exact ? (uint64_t)real : 0;
            end = real_end;
        }
        in->at = end;
    } else {
        return false;
    }
    uint64_t bits = is_negative ? -magnitude : magnitude;
    scalar value = scalar_of_integer(bits, field->size);
    memcpy(bytes, &value, field->size);
    if (field->format == ASYNC_ABI_SIGNED)
        return note_fit(
            in, is_exact && bits == (uint64_t)scalar_signed(bytes, field->size) &&
                    (magnitude == 0 || is_negative == (scalar_signed(bytes, field->size) < 0)));
    return note_fit(in, is_exact && (!is_negative || magnitude == 0) &&
                            bits == scalar_unsigned(bytes, field->size) &&
                            (field->format != ASYNC_ABI_BOOL || bits <= 1));
}

/* Reads "A=B". The names that this program has must agree, and there must be one. */
static uint64_t read_names(reader *in, const async_abi_field *field)
{
    uint64_t bits = 0;
    bool is_known = false;
    do {
        size_t length = strcspn(in->at, "=|\"");
        for (const async_abi_enumerator *each = field->detail->enumerators; each->name; each++) {
            if (strncmp(each->name, in->at, length) == 0 && each->name[length] == '\0') {
                in->is_unfit |= is_known && bits != bits_of(each, field->size);
                bits = bits_of(each, field->size);
                is_known = true;
            }
        }
        in->at += length;
    } while (accept(in, "="));
    in->is_unfit |= !is_known;
    return bits;
}

static bool read_enum(reader *in, const async_abi_field *field, char *bytes)
{
    uint64_t bits = 0;
    do
        bits |= read_names(in, field);
    while (accept(in, "|"));
    scalar value = scalar_of_integer(bits, field->size);
    memcpy(bytes, &value, field->size);
    return accept(in, "\"");
}

static bool read_real(reader *in, size_t size, char *bytes)
{
    bool is_quoted = accept(in, "\"");
    if (*in->at == '{') {
        bool fits = count_bytes(in) == (long)size;
        return !is_quoted && read_bytes(in, fits ? bytes : NULL, SIZE_MAX) >= 0 &&
               note_fit(in, fits);
    }
    char *end;
    scalar value = scalar_parse_real(in->at, &end, size);
    memcpy(bytes, &value, size);
    long double held = scalar_real(bytes, size);
    if (!in->is_own && !is_quoted) {
        long double written = strtold(in->at, NULL);
        in->is_unfit |= written != held && written != strtold(shortest_real(held, size).text, NULL);
    }
    bool found = end != in->at && !(is_quoted && isfinite(held));
    in->at = end;
    return found && (!is_quoted || accept(in, "\""));
}

/* ---- Values ---- */

static bool read_value(reader *in, const async_abi_field *field, char *bytes);

/* Returns what follows the path at the start of `text`, or NULL. */
static const char *after_path(const char *text, const trail *path)
{
    if (path->outer && (!(text = after_path(text, path->outer)) || *text++ != '.'))
        return NULL;
    return strncmp(text, path->name, strlen(path->name)) == 0 ? text + strlen(path->name) : NULL;
}

static bool take_default(reader *in, const async_abi_field *field, char *bytes)
{
    const trail path = {in->path, field->name};
    for (const async_abi_default *each = in->builder->function->stored->defaults;
         each && each->path; each++) {
        const char *rest = after_path(each->path, &path);
        if (!rest || *rest != '\0')
            continue;
        memcpy(bytes, each->value, field->size);
        if (field->format == ASYNC_ABI_STRING) { /* the body may write to it */
            char *copy =
                async_abi_copy_string(in->builder, scalar_load(bytes, field->size).pointer);
            memcpy(bytes, &copy, sizeof copy);
        }
        return true;
    }
    bool has_all = field->format == ASYNC_ABI_RECORD;
    in->path = &path;
    for (size_t i = 0; has_all && i < field->detail->inner_count; i++)
        has_all =
            take_default(in, &field->detail->inner[i], bytes + field->detail->inner[i].offset);
    in->path = path.outer;
    return has_all;
}

/* Returns the position of the member whose name comes next, or `count`. */
static size_t accept_member(reader *in, const async_abi_field *members, size_t count, size_t likely)
{
    for (size_t tried = 0; tried < count; tried++) {
        if (accept_key(in, members[(likely + tried) % count].name))
            return (likely + tried) % count;
    }
    return count;
}

static bool read_members(reader *in, const async_abi_field *members, size_t count, char *owner)
{
    enum { MOST_MEMBERS = 10000 }; /* as asyncgen allows */
    uint8_t seen[MOST_MEMBERS / 8 + 1];
    bool is_valid = count <= MOST_MEMBERS && accept(in, "{");
    memset(seen, 0, is_valid ? count / 8 + 1 : 0);
    for (size_t read = 0, i = 0; is_valid && !accept(in, "}"); read++, i++) {
        is_valid = (read == 0 || accept(in, ",")) &&
                   (i = accept_member(in, members, count, i)) < count &&
                   !(seen[i / 8] >> i % 8 & 1);
        if (!is_valid)
            break;
        seen[i / 8] |= (uint8_t)(1U << i % 8);
        const trail path = {in->path, members[i].name};
        in->path = &path;
        is_valid = read_value(in, &members[i], owner + members[i].offset);
        in->path = path.outer;
    }
    for (size_t i = 0; i < count && is_valid; i++)
        is_valid =
            (seen[i / 8] >> i % 8 & 1) || take_default(in, &members[i], owner + members[i].offset);
    return is_valid;
}

static bool read_elements(reader *in, const async_abi_field *element, size_t count, char *first)
{
    bool is_valid = accept(in, "[");
    for (size_t i = 0; i < count && is_valid; i++)
        is_valid =
            (i == 0 || accept(in, ",")) && read_value(in, element, first + i * element->size);
    return is_valid && accept(in, "]");
}

/* Counts by commas. For bad text the count means nothing, and reading the elements fails. */
static size_t count_elements(reader in)
{
    if (!accept(&in, "[") || accept(&in, "]"))
        return 0;
    size_t count = 1;
    bool in_string = false;
    for (long depth = 1; *in.at && depth > 0; in.at++) {
        if (*in.at == '\\' && in.at[1])
            in.at++;
        else if (*in.at == '"')
            in_string = !in_string;
        else if (!in_string)
            depth += (*in.at == '[' || *in.at == '{') - (*in.at == ']' || *in.at == '}');
        count += *in.at == ',' && depth == 1 && !in_string;
    }
    return count;
}

static bool read_target(reader *in, const async_abi_field *field, char **target)
{
    if (accept(in, "null"))
        return true;
    const async_abi_field *element = field_detail(field)->inner;
    if (!element) {
        long size = count_bytes(in);
        *target = size >= 0 ? copy_blank(in->builder, (size_t)size, 1, RECORD_ALIGN) : NULL;
        return *target && read_bytes(in, *target, (size_t)size) == size &&
               note_fit(in, field->format != ASYNC_ABI_STRING || strlen(*target) == (size_t)size);
    }
    bool is_one = field->format == ASYNC_ABI_OBJECT;
    size_t count = is_one ? 1 : count_elements(*in);
    *target = copy_blank(in->builder, count, element->size, element->align);
    return *target &&
           (is_one ? read_value(in, element, *target) : read_elements(in, element, count, *target));
}

/* `bytes` are zeros so far. */
static bool read_value(reader *in, const async_abi_field *field, char *bytes)
{
    if (field_detail(field)->enumerators && field->format != ASYNC_ABI_OPAQUE && accept(in, "\""))
        return read_enum(in, field, bytes);
    switch (field->format) {
    case ASYNC_ABI_OPAQUE: /* only the signature vouches for its layout */
        return in->is_own && read_bytes(in, bytes, field->size) == (long)field->size;
    case ASYNC_ABI_BOOL:
    case ASYNC_ABI_SIGNED:
    case ASYNC_ABI_UNSIGNED:
        return read_integer(in, field, bytes);
    case ASYNC_ABI_REAL:
        return read_real(in, field->size, bytes);
    case ASYNC_ABI_RECORD:
        return read_members(in, field->detail->inner, field->detail->inner_count, bytes);
    case ASYNC_ABI_ARRAY:
        return read_elements(in, field->detail->inner, field->size / field->detail->inner->size,
                             bytes);
    case ASYNC_ABI_BYTE_ARRAY: { /* a string from elsewhere needs room for its terminator */
        bool fits = count_bytes(in) < (long)field->size + in->is_own;
        return read_bytes(in, fits ? bytes : NULL, SIZE_MAX) >= 0 && note_fit(in, fits);
    }
    default: {
        char *target = NULL;
        bool is_valid = read_target(in, field, &target);
        memcpy(bytes, &target, sizeof target);
        return is_valid;
    }
    }
}

async_status codec_decode(const async_abi_function *function, const char *json, bool is_own,
                          async_abi_builder *builder)
{
    char *frame = async_abi_begin(builder, function, NULL);
    locale_t previous = frame ? codec_enter_locale() : (locale_t)0;
    async_status status = ASYNC_NO_MEMORY;
    if (previous) {
        reader in = {.at = json, .builder = builder, .is_own = is_own};
        bool is_valid = read_members(&in, function->parameters, function->parameter_count,
                                     memset(frame, 0, function->frame_size)) &&
                        accept(&in, "") && *in.at == '\0';
        codec_leave_locale(previous);
        status = builder->status != ASYNC_OK ? builder->status
                 : !is_valid                 ? ASYNC_INVALID
                 : in.is_unfit               ? ASYNC_WRONG_TYPE
                                             : ASYNC_OK;
    }
    if (status != ASYNC_OK) {
        async_release(builder->call);
        builder->call = NULL;
    }
    return status;
}
