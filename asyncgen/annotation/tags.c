/* Ownership tags, and @trust. A tag's operand is a parameter, then any members, then any [count].
 */
#include "annotation/meanings.h"

#include "annotation/count.h"
#include "base/words.h"

#include <string.h>

static const struct {
    annotation_kind annotation;
    guint functions; /* that follow its one operand; without any, it takes many operands */
    const char *example;
} forms[] = {
    [TAG_COPY] = {ANNOTATION_COPY, 0, "@copy(p) or @copy(p[n])"},
    [TAG_SHARE] = {ANNOTATION_SHARE, 0, "@share(p, q)"},
    [TAG_MOVE] = {ANNOTATION_MOVE, 1, "@move(p, free)"},
    [TAG_RETAIN] = {ANNOTATION_RETAIN, 2, "@retain(p, ref, unref)"},
};

/* Returns whether `text` is one pair of square brackets with something inside. */
static bool is_subscript(const char *text)
{
    if (*text != '[' || text[1 + strspn(text + 1, " ")] == ']')
        return false;
    for (int depth = 0; *text != '\0'; text++) {
        depth += (*text == '[') - (*text == ']');
        if (depth == 0)
            return text[1] == '\0';
    }
    return false;
}

static bool read_operand(const operand_reader *reader, const annotation_argument *argument,
                         ownership_tag *tag)
{
    arena *memory = reader->unit->memory;
    const char *members = argument->value + identifier_length(argument->value);
    const char *members_end = skip_members(members);
    const char *rest = members_end + strspn(members_end, " ");
    bool has_count = tag->kind == TAG_COPY && is_subscript(rest);
    if (argument->key || argument->is_string || members == argument->value ||
        (*rest != '\0' && !has_count)) {
        report_error(reader->unit->log, reader->where, "expected a parameter, as in %s",
                     forms[tag->kind].example);
        return false;
    }

    const char *name = arena_text(memory, argument->value, (size_t)(members - argument->value));
    if (!find_parameter(reader->declaration, name, &tag->parameter))
        return report_unknown_parameter(reader, name);
    tag->member = arena_text(memory, members, (size_t)(members_end - members));
    return !has_count ||
           read_count(reader, g_strstrip(arena_text(memory, rest + 1, strlen(rest) - 2)), tag);
}

/* Returns the nearest of a table's keys, as a hint. */
static const char *hint_among(source_unit *unit, const char *written, GHashTable *names)
{
    spelling search = {.written = written};
    GHashTableIter each;
    g_hash_table_iter_init(&each, names);
    for (void *name; g_hash_table_iter_next(&each, &name, NULL);)
        spelling_consider(&search, name);
    return spelling_hint(unit->memory, &search);
}

/* It may be a macro, so the compiler is left to check what it takes. */
static const char *read_function_name(source_unit *unit, const annotation *tag, guint position)
{
    const annotation_argument *argument = tag->arguments->pdata[position];
    if (argument->key || argument->is_string || !is_identifier(argument->value))
        report_error(unit->log, argument->value_where, "expected the name of a function");
    else if (unit_name_use(unit, argument->value) == NAME_FREE)
        report_error(unit->log, argument->value_where, "no function '%s' is declared%s",
                     argument->value, hint_among(unit, argument->value, unit->names));
    return argument->value;
}

static void read_drop(source_unit *unit, const annotation *tag, annotated_function *function)
{
    if (tag->arguments->len != 1) {
        report_error(unit->log, tag->where, "@drop takes one function, as in @drop(free)");
        return;
    }
    const char *drop = read_function_name(unit, tag, 0);
    if (function->drop && !g_str_equal(function->drop, drop)) {
        report_error(unit->log, tag->where, "the result has two tags that disagree");
        report_note(unit->log, function->drop_where, "the other is here");
    }
    function->drop = drop;
    function->drop_where = tag->where;
}

void read_tag(source_unit *unit, const annotation *tag, const c_function *subject,
              annotated_function *function)
{
    /* The source that defines it has the names that counts use, and reports any mistake. Its
     * callers need to know only what is not copied. */
    if (!function->is_defined && (tag->kind == ANNOTATION_DROP || tag->kind == ANNOTATION_COPY))
        return;
    source_unit quiet = *unit;
    quiet.log = diagnostics_new(unit->scratch);
    unit = function->is_defined ? unit : &quiet;
    if (tag->kind == ANNOTATION_DROP) {
        read_drop(unit, tag, function);
        return;
    }
    tag_kind kind = TAG_COPY;
    while (forms[kind].annotation != tag->kind)
        kind++;
    guint functions = forms[kind].functions, given = tag->arguments->len;
    if (functions > 0 ? given != 1 + functions : given == 0) {
        report_error(unit->log, tag->where, "%s is written as in %s", tag->name,
                     forms[kind].example);
        function->has_bad_tag = true;
        return;
    }
    if (subject->parameters->len > function->code->parameters->len)
        return; /* the parser has reported the conflict */

    for (guint i = 0; i < given - functions; i++) {
        const annotation_argument *argument = tag->arguments->pdata[i];
        operand_reader reader = {unit, subject, function->code, argument->value_where};
        ownership_tag *operand = ARENA_NEW(unit->memory, ownership_tag);
        *operand = (ownership_tag){
            .kind = kind,
            .where = argument->value_where,
            .acquire = functions == 2 ? read_function_name(unit, tag, 1) : NULL,
            .dispose = functions > 0 ? read_function_name(unit, tag, functions) : NULL};
        if (read_operand(&reader, argument, operand))
            g_ptr_array_add(function->tags, operand);
        else
            function->has_bad_tag = true;
    }
}

/* Returns a name as the analysis knows it: a parameter's as in the definition, and "" for the
 * function itself. Returns NULL if it matches nothing. */
static const char *find_trusted(source_unit *unit, const char *name, const c_function *subject)
{
    const c_function *definition = g_hash_table_lookup(unit->definitions, subject->name);
    guint position;
    if (g_str_equal(name, subject->name))
        return "";
    if (!definition || !g_hash_table_contains(unit->bodies, subject->name))
        return name; /* the source that has the body reports a mistake */
    if (find_parameter(subject, name, &position) && position < definition->parameters->len)
        return ((const c_parameter *)definition->parameters->pdata[position])->name;
    const char *local = arena_printf(unit->scratch, "%s %s", subject->name, name);
    bool is_known = unit_name_use(unit, name) != NAME_FREE ||
                    g_hash_table_contains(unit->variables, name) ||
                    g_hash_table_contains(unit->variables, local);
    return is_known ? name : NULL;
}

void read_trust(source_unit *unit, const annotation *found, const c_function *subject)
{
    if (found->arguments->len == 0)
        report_error(unit->log, found->where, "@trust needs a name, as in @trust(counter)");
    if (!g_hash_table_contains(unit->trusted, subject->name))
        g_hash_table_insert(unit->trusted, (void *)subject->name, arena_list(unit->memory));
    FOR_EACH (const annotation_argument, argument, found->arguments) {
        bool is_name = !argument->key && !argument->is_string && is_identifier(argument->value);
        const char *name = is_name ? find_trusted(unit, argument->value, subject) : NULL;
        if (name)
            g_ptr_array_add(g_hash_table_lookup(unit->trusted, subject->name), (void *)name);
        else if (is_name)
            report_error(unit->log, argument->value_where,
                         "'%s' is no parameter, variable or function that this source knows%s",
                         argument->value, hint_among(unit, argument->value, unit->names));
        else
            report_error(unit->log, argument->value_where,
                         "expected the name of a parameter, a variable or a function");
    }
}

void read_share_type(source_unit *unit, const annotation *found)
{
    if (found->arguments->len == 0)
        report_error(unit->log, found->where, "@share_type needs a type, as in @share_type(FILE)");
    FOR_EACH (const annotation_argument, argument, found->arguments) {
        const char *name = argument->value;
        if (g_str_has_prefix(name, "struct ") || g_str_has_prefix(name, "union "))
            name = strchr(name, ' ') + 1;
        if (argument->key || argument->is_string || !is_identifier(name)) {
            report_error(unit->log, argument->value_where,
                         "expected a typedef or a struct's tag, with no '*'");
        } else if (g_hash_table_contains(unit->type_names, name)) {
            g_ptr_array_add(unit->shared_types, (void *)name);
        } else {
            /* A header may list types that only some of its includers have. */
            const char *hint = hint_among(unit, name, unit->type_names);
            if (*hint || found->where.file == unit->source)
                report_error(unit->log, argument->value_where, "no type '%s' is declared%s", name,
                             hint);
        }
    }
}
