/* Binds each annotation to what it is about. */
#include "annotation/annotation.h"

#include "annotation/meanings.h"

/** A tag waits until every file has been read, since its @async may be on another declaration. */
typedef struct {
    const annotation *tag;
    const c_function *declaration;
} waiting_tag;

typedef struct {
    source_unit *unit;
    GPtrArray *waiting_tags;
    const annotation *for_whole_file; /* waits too, since an @async replaces it */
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
    } else if (next->is_dead) {
        report_error(log, found->where,
                     "%s comes before code that is not compiled; move it inside the #if",
                     found->name);
    } else if (!next->function) {
        report_error(log, found->where, "%s must come before a function", found->name);
        report_note(log, next->name, "the next declaration is this one");
    } else {
        return next->function;
    }
    return NULL;
}

static void read_direct(binder *bind, const annotation *direct)
{
    if (direct->arguments->len > 0)
        report_error(bind->unit->log, direct->where, "@direct takes no arguments");
    direct_mark *mark = ARENA_NEW(bind->unit->memory, direct_mark);
    *mark = (direct_mark){direct->where, span_end(bind->comment->where)};
    g_ptr_array_add(bind->unit->direct_marks, mark);
}

/* One that stands alone holds for the whole source. */
static bool is_in_source(source_unit *unit, const annotation *found)
{
    if (found->where.file != unit->source)
        report_error(unit->log, found->where,
                     "%s belongs in a source file: here it would hold for every includer",
                     found->name);
    return found->where.file == unit->source;
}

static void bind_to_function(binder *bind, const annotation *found)
{
    const c_function *subject = find_subject(bind, found);
    if (!subject)
        return;
    static void (*const readers[ANNOTATION_KINDS])(source_unit *, const annotation *,
                                                   const c_function *) = {
        [ANNOTATION_ASYNC] = read_async,
        [ANNOTATION_CONFIGURE] = read_configure,
        [ANNOTATION_SCHEDULED] = read_scheduled,
        [ANNOTATION_EVENT] = read_event,
        [ANNOTATION_LISTENER] = read_listener};
    if (readers[found->kind]) {
        readers[found->kind](bind->unit, found, subject);
    } else {
        waiting_tag *waiting = ARENA_NEW(bind->unit->memory, waiting_tag);
        *waiting = (waiting_tag){found, subject};
        g_ptr_array_add(bind->waiting_tags, waiting);
    }
}

static void bind_annotation(binder *bind, const annotation *found)
{
    source_unit *unit = bind->unit;
    switch (found->kind) {
    case ANNOTATION_ASYNC_FILE:
        if (bind->for_whole_file)
            report_error(unit->log, found->where, "this file has @async_file already");
        else if (is_in_source(unit, found))
            bind->for_whole_file = found;
        break;
    case ANNOTATION_EXECUTOR:
        if (is_in_source(unit, found))
            read_executor(unit, found);
        break;
    case ANNOTATION_SHARE_TYPE:
        read_share_type(unit, found);
        break;
    case ANNOTATION_DIRECT:
        read_direct(bind, found);
        break;
    default:
        bind_to_function(bind, found);
    }
}

static void bind_tag(source_unit *unit, const annotation *tag, const c_function *declaration)
{
    annotated_function *function = g_hash_table_lookup(unit->functions_by_name, declaration->name);
    if (function && tag->kind == ANNOTATION_RETRY)
        read_retry(unit, tag, function);
    else if (function)
        read_tag(unit, tag, declaration, function);
    else if (tag->where.file == unit->source ||
             g_hash_table_contains(unit->definitions, declaration->name))
        report_error(unit->log, tag->where, "%s would do nothing: '%s' has no @async", tag->name,
                     declaration->name);
}

void read_annotations(source_unit *unit)
{
    binder bind = {.unit = unit, .waiting_tags = arena_list(unit->memory)};
    FOR_EACH (const c_file, file, unit->files) {
        bind.file = file;
        bind.next_declaration = 0;
        FOR_EACH (const c_comment, comment, file->comments) {
            bind.comment = comment;
            const GPtrArray *annotations = parse_comment(unit, comment->where);
            FOR_EACH (const annotation, found, annotations)
                bind_annotation(&bind, found);
        }
    }
    if (bind.for_whole_file)
        read_async_file(unit, bind.for_whole_file);
    FOR_EACH (const waiting_tag, waiting, bind.waiting_tags) {
        if (waiting->tag->kind == ANNOTATION_DURABLE) /* first, since it implies @async */
            read_durable(unit, waiting->tag, waiting->declaration);
    }
    FOR_EACH (const waiting_tag, waiting, bind.waiting_tags) {
        if (waiting->tag->kind != ANNOTATION_DURABLE)
            bind_tag(unit, waiting->tag, waiting->declaration);
    }
}
