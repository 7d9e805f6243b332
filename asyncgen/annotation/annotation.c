/* Binds each annotation to what it is about. */
#include "annotation/annotation.h"

#include "annotation/comment.h"
#include "annotation/meanings.h"
#include "annotation/prose.h"

#include <string.h>

/** A tag waits until every file has been read, since its @async may be on another declaration. */
typedef struct {
    const annotation *tag;
    const c_function *declaration;
} waiting_tag;

typedef struct {
    source_unit *unit;
    GPtrArray *waiting_tags;
    diagnostics *unheard;
    const annotation *for_whole_file; /* waits too, since an @async replaces it */
    const c_file *file;
    const c_comment *comment;
    guint next_declaration;       /* the file's first that ends after the comment */
    commented_function commented; /* the first between the last annotation and that declaration */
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

/* Returns the function that the annotation belongs to, or tells `log` why there is none. */
static const c_function *find_subject(binder *bind, const annotation *found, diagnostics *log)
{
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
        report_misplaced(unit, found, found->where.file,
                         "belongs in a source file: here it would hold for every includer");
    return found->where.file == unit->source;
}

static void bind_to_function(binder *bind, const annotation *found)
{
    /* An error on the way may have cost the parser the function that was meant. */
    const c_declaration *next = declaration_after(bind);
    size_t end = !next ? found->where.file->length : MAX(next->extent.offset, found->end);
    add_essential(bind->unit, bind->unit->must_parse,
                  (span){found->where.file, found->end, end - found->end}, found->name);

    const c_function *subject = find_subject(bind, found, bind->unit->log);
    if (!subject)
        return;
    static void (*const readers[ANNOTATION_KINDS])(source_unit *, const annotation *,
                                                   const c_function *) = {
        [ANNOTATION_ASYNC] = read_async,         [ANNOTATION_CONFIGURE] = read_configure,
        [ANNOTATION_SCHEDULED] = read_scheduled, [ANNOTATION_EVENT] = read_event,
        [ANNOTATION_LISTENER] = read_listener,   [ANNOTATION_TRUST] = read_trust,
        [ANNOTATION_PARALLEL] = read_parallel};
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

/* ---- Whether it was meant ---- */

/* Returns whether it belongs to a function that is commented out. Where the two are in one comment
 * with nothing but annotations between them, that goes without saying. */
static bool is_commented_out(binder *bind, const annotation *found, size_t annotations_end)
{
    const source_file *source = bind->file->source;
    const c_declaration *next = declaration_after(bind);
    if (bind->commented.offset < found->end)
        bind->commented = find_commented_function(bind->unit, bind->comment->where, found->end);
    span name = bind->commented.name;
    if (!name.file || (next && name.length == next->name.length &&
                       memcmp(source->text + name.offset, next->name.file->text + next->name.offset,
                              name.length) == 0))
        return false;

    size_t start = bind->commented.offset;
    bool is_next = annotations_end + strspn(source->text + annotations_end, " \t\r\n/*!<") >= start;
    if (!is_next && !bind->commented.has_body) /* a prototype that the prose quotes */
        return false;
    if (!is_next || !bind->commented.has_body || start > span_end(bind->comment->where)) {
        report_warning(bind->unit->log, found->where,
                       "%s has no effect: its function is commented out", found->name);
        report_note(bind->unit->log, name, "if it is for the next function, move it below this");
    }
    return true;
}

/* Such as Javadoc's @serial, or `@default 5`. It counts only on a function that has @async. */
static bool may_be_another_tools(const annotation *found)
{
    return found->kind >= ANNOTATION_TIMEOUT && found->kind <= ANNOTATION_DEFAULT &&
           !found->has_brackets;
}

static bool takes_effect(binder *bind, const annotation *found, size_t annotations_end)
{
    diagnostics *log = bind->unit->log;
    bool needs_function = found->kind < ANNOTATION_DIRECT;
    if (may_be_another_tools(found))
        return found->intent > INTENT_DOUBTFUL && find_subject(bind, found, bind->unheard);
    if (needs_function && !bind->comment->is_in_macro &&
        ((found->intent != INTENT_CLEAR && !find_subject(bind, found, bind->unheard)) ||
         is_commented_out(bind, found, annotations_end)))
        return false;

    if (found->intent == INTENT_DOUBTFUL && found->kind != ANNOTATION_UNKNOWN) {
        report_warning(log, found->where, "%s has no effect here: it reads as part of a sentence",
                       found->name);
        report_note(log, found->where,
                    "give it a line of its own; or if it is prose, put it in `backticks`");
    } else if (found->fault) {
        (found->intent == INTENT_CLEAR ? report_error : report_warning)(log, found->fault_where,
                                                                        "%s", found->fault);
    } else if (bind->comment->is_in_macro && found->kind <= ANNOTATION_DIRECT) {
        report_error(log, found->where,
                     "%s is inside a macro, which drops comments; put it before each use",
                     found->name);
    } else {
        if (found->intent == INTENT_LIKELY) {
            report_warning(log, found->where, "%s takes effect, without the words after it",
                           found->name);
            report_note(log, found->where,
                        "put arguments in parentheses, and a remark on a line of its own");
        }
        return true;
    }
    return false;
}

static void bind_comment(binder *bind)
{
    const c_declaration *next = declaration_after(bind);
    const c_comment *comment = bind->comment;
    const GPtrArray *annotations =
        find_annotations(bind->unit->memory, comment->where, next ? next->function : NULL);
    FOR_EACH (const annotation, found, annotations) {
        const annotation *last = annotations->pdata[annotations->len - 1];
        bool is_meant = comment->is_dead ? found->intent == INTENT_CLEAR && !found->fault
                                         : takes_effect(bind, found, last->end);
        if (is_meant && found->kind != ANNOTATION_DIRECT && !may_be_another_tools(found))
            add_essential(bind->unit, bind->unit->must_agree, found->where, found->name);
        if (is_meant && !comment->is_dead)
            bind_annotation(bind, found);
    }
}

/* ---- The whole ---- */

static void bind_tag(source_unit *unit, const annotation *tag, const c_function *declaration)
{
    annotated_function *function = g_hash_table_lookup(unit->functions_by_name, declaration->name);
    if (may_be_another_tools(tag) && (!function || tag->fault)) {
        if (function)
            report_error(unit->log, tag->fault_where, "%s", tag->fault);
    } else if (function && tag->kind == ANNOTATION_DEFAULT) {
        read_default(unit, tag, declaration, function);
    } else if (function && tag->kind >= ANNOTATION_RETRY && tag->kind <= ANNOTATION_UNIQUE) {
        read_policy(unit, tag, declaration, function);
    } else if (function) {
        read_tag(unit, tag, declaration, function);
    } else if (tag->where.file == unit->source ||
               g_hash_table_contains(unit->definitions, declaration->name)) {
        report_error(unit->log, tag->where, "%s would do nothing: '%s' has no @async", tag->name,
                     declaration->name);
    }
}

void read_annotations(source_unit *unit)
{
    binder bind = {.unit = unit,
                   .waiting_tags = arena_list(unit->memory),
                   .unheard = diagnostics_new(unit->memory)};
    FOR_EACH (const c_file, file, unit->files) {
        bind.file = file;
        bind.next_declaration = 0;
        bind.commented = (commented_function){0};
        FOR_EACH (const c_comment, comment, file->comments) {
            bind.comment = comment;
            bind_comment(&bind);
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
