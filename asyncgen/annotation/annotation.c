/* Binds each annotation to what it is about, and reads its arguments. */
#include "annotation/annotation.h"

#include "annotation/syntax.h"
#include "annotation/tags.h"
#include "base/words.h"
#include "runtime/base/settings.h"

/** A tag waits until every file has been read, since its @async may be on another declaration. */
typedef struct {
    const annotation *tag;
    const c_function *declaration;
} waiting_tag;

typedef struct {
    source_unit *unit;
    GPtrArray *waiting_tags;
    const c_file *file;
    const c_comment *comment;
    guint next_declaration; /* the file's first that ends after the comment */
} binder;

static const c_declaration *declaration_after(binder *bind)
{
    const GPtrArray *declarations = bind->file->declarations;
    for (; bind->next_declaration < declarations->len; bind->next_declaration++) {
        const c_declaration *declaration = declarations->pdata[bind->next_declaration];
        if (span_end(declaration->extent) > bind->comment->where.offset)
            return declaration;
    }
    return NULL;
}

/* Returns the function that the annotation belongs to, or reports why there is none. */
static const c_function *find_subject(binder *bind, const annotation *found)
{
    diagnostics *log = bind->unit->log;
    const source_file *source = bind->file->source;
    span comment = bind->comment->where;
    const c_declaration *next = declaration_after(bind);
    bool is_inside = next && next->extent.offset < comment.offset;

    if (is_inside && !(next->function && comment.offset < next->name.offset)) {
        report_error(log, found->where, "%s is inside a declaration; put it before a function",
                     found->name);
    } else if (!is_inside && bind->comment->follows_code &&
               (!next || source_line_number(source, next->extent.offset) !=
                             source_line_number(source, span_end(comment) - 1))) {
        report_error(log, found->where, "%s follows code on its line; put it before its function",
                     found->name);
    } else if (!next) {
        report_error(log, found->where, "no function follows %s", found->name);
    } else if (!next->function) {
        report_error(log, found->where, "%s must come before a function", found->name);
        report_note(log, next->name, "the next declaration is this one");
    } else {
        return next->function;
    }
    return NULL;
}

static const char *read_executor_name(source_unit *unit, const annotation_argument *argument)
{
    if (!argument->is_string)
        report_error(unit->log, argument->value_where, "an executor's name goes in quotes: \"%s\"",
                     argument->value);
    else if (*argument->value == '\0')
        report_error(unit->log, argument->value_where, "an executor's name cannot be empty");
    return argument->value;
}

static void read_async_arguments(source_unit *unit, const annotation *async,
                                 annotated_function *function)
{
    FOR_EACH (const annotation_argument, argument, async->arguments) {
        if (!argument->key && argument_index == 0) {
            function->executor = read_executor_name(unit, argument);
        } else if (!argument->key) {
            report_error(unit->log, argument->value_where,
                         "@async takes one executor, as its first argument");
        } else if (!settings_same_word(argument->key, "name")) {
            spelling search = {.written = argument->key};
            spelling_consider(&search, "name");
            report_error(unit->log, argument->key_where, "@async has no key '%s'%s", argument->key,
                         spelling_hint(unit->memory, &search));
        } else if (function->async_name) {
            report_error(unit->log, argument->key_where, "'name' is given twice");
        } else if (!is_identifier(argument->value)) {
            report_error(unit->log, argument->value_where, "'name' must be a C identifier");
        } else {
            function->async_name = argument->value;
        }
    }
}

static void read_async(source_unit *unit, const annotation *async, const c_function *declaration)
{
    const c_function *definition = g_hash_table_lookup(unit->definitions, declaration->name);
    annotated_function *function = ARENA_NEW(unit->memory, annotated_function);
    *function = (annotated_function){
        .code = definition ? definition : declaration,
        .is_defined = definition != NULL,
        .where = async->where,
        .tags = arena_list(unit->memory),
        .crossings = arena_list(unit->memory),
    };
    read_async_arguments(unit, async, function);
    if (!function->async_name)
        function->async_name = arena_printf(unit->memory, "%s_async", declaration->name);

    const annotated_function *earlier =
        g_hash_table_lookup(unit->functions_by_name, declaration->name);
    if (!earlier) {
        g_ptr_array_add(unit->functions, function);
        g_hash_table_insert(unit->functions_by_name, (void *)declaration->name, function);
    } else if (g_strcmp0(earlier->executor, function->executor) != 0 ||
               !g_str_equal(earlier->async_name, function->async_name)) {
        report_error(unit->log, async->where, "'%s' has two @async annotations that disagree",
                     declaration->name);
        report_note(unit->log, earlier->where, "the other is here");
    }
    if (!definition && async->where.file == unit->source) {
        report_error(unit->log, async->where,
                     "@async would do nothing: this file does not define '%s'", declaration->name);
        report_note(unit->log, async->where,
                    "put it on the definition, or in a header that the defining file includes");
    }
}

static void read_executor(source_unit *unit, const annotation *found)
{
    const annotation_argument *first =
        found->arguments->len > 0 ? found->arguments->pdata[0] : NULL;
    if (found->where.file != unit->source) {
        report_error(unit->log, found->where,
                     "@executor belongs in a source file: here every includer would declare it");
        return;
    }
    if (!first || first->key) {
        report_error(unit->log, found->where,
                     "@executor needs a name first, as in @executor(\"mail\", core = 2)");
        return;
    }

    declared_executor *executor = ARENA_NEW(unit->memory, declared_executor);
    *executor = (declared_executor){read_executor_name(unit, first), first->value_where,
                                    arena_list(unit->memory)};
    g_ptr_array_add(unit->executors, executor);
    for (guint i = 1; i < found->arguments->len; i++) {
        const annotation_argument *argument = found->arguments->pdata[i];
        if (!argument->key && (argument->is_string || !is_identifier(argument->value))) {
            report_error(unit->log, argument->value_where, "expected key = value");
            continue;
        }
        executor_setting *setting = ARENA_NEW(unit->memory, executor_setting);
        *setting = argument->key ? (executor_setting){argument->key, argument->value,
                                                      argument->key_where, argument->value_where}
                                 : (executor_setting){argument->value, NULL, argument->value_where,
                                                      argument->value_where};
        g_ptr_array_add(executor->settings, setting);
    }
}

static void read_direct(binder *bind, const annotation *direct)
{
    if (direct->arguments->len > 0)
        report_error(bind->unit->log, direct->where, "@direct takes no arguments");
    direct_mark *mark = ARENA_NEW(bind->unit->memory, direct_mark);
    *mark = (direct_mark){direct->where, span_end(bind->comment->where)};
    g_ptr_array_add(bind->unit->direct_marks, mark);
}

static void bind_annotation(binder *bind, const annotation *found)
{
    source_unit *unit = bind->unit;
    const c_function *subject;
    switch (found->kind) {
    case ANNOTATION_ASYNC:
        subject = find_subject(bind, found);
        if (subject)
            read_async(unit, found, subject);
        break;
    case ANNOTATION_COPY:
    case ANNOTATION_SHARE:
        subject = find_subject(bind, found);
        if (subject) {
            waiting_tag *waiting = ARENA_NEW(unit->memory, waiting_tag);
            *waiting = (waiting_tag){found, subject};
            g_ptr_array_add(bind->waiting_tags, waiting);
        }
        break;
    case ANNOTATION_EXECUTOR:
        read_executor(unit, found);
        break;
    case ANNOTATION_DIRECT:
        read_direct(bind, found);
        break;
    case ANNOTATION_RESERVED:
        report_error(unit->log, found->where, "this version of asyncgen does not support %s",
                     found->name);
        break;
    }
}

static void bind_tag(source_unit *unit, const annotation *tag, const c_function *declaration)
{
    annotated_function *function = g_hash_table_lookup(unit->functions_by_name, declaration->name);
    if (function)
        read_tag(unit, tag, declaration, function);
    else if (tag->where.file == unit->source ||
             g_hash_table_contains(unit->definitions, declaration->name))
        report_error(unit->log, tag->where, "%s would do nothing: '%s' has no @async", tag->name,
                     declaration->name);
}

void read_annotations(source_unit *unit)
{
    g_autoptr(GPtrArray) waiting_tags = g_ptr_array_new();
    FOR_EACH (const c_file, file, unit->files) {
        binder bind = {.unit = unit, .waiting_tags = waiting_tags, .file = file};
        FOR_EACH (const c_comment, comment, file->comments) {
            bind.comment = comment;
            const GPtrArray *annotations = parse_comment(unit, comment->where);
            FOR_EACH (const annotation, found, annotations)
                bind_annotation(&bind, found);
        }
    }
    FOR_EACH (const waiting_tag, waiting, waiting_tags)
        bind_tag(unit, waiting->tag, waiting->declaration);
}
