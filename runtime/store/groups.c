#include "store/groups.h"

#include "base/text.h"
#include "executor/declared.h"
#include "future/report.h"
#include "store/catalog.h"
#include "store/codec.h"
#include "store/connection.h"

static struct {
    list all;
    bool has_changed;
} groups;

static row_group *group_at(list_node *node)
{
    return node ? CONTAINER_OF(node, row_group, node) : NULL;
}

const row_group *groups_next(const row_group *previous)
{
    return group_at(previous ? previous->node.next : groups.all.first);
}

static row_group *find(const char *function, const char *shape)
{
    row_group *each = group_at(groups.all.first);
    while (each && (strcmp(each->function, function) != 0 || strcmp(each->signature, shape) != 0))
        each = group_at(each->node.next);
    return each;
}

const row_group *groups_find(const char *function, const char *shape)
{
    return find(function, shape);
}

static row_group *find_or_add(const char *function, const char *shape)
{
    row_group *group = find(function, shape);
    if (!group && (group = malloc(sizeof *group + strlen(function) + strlen(shape) + 2))) {
        *group = (row_group){.function = group->texts};
        char *second = stpcpy(group->texts, function) + 1;
        group->signature = memcpy(second, shape, strlen(shape) + 1);
        list_append(&groups.all, &group->node);
    }
    return group;
}

/* ---- The program's functions ---- */

static bool is_stored_on(const async_abi_stored *stored, const async_executor *executor)
{
    return stored->is_durable || (executor && executor->config.reject == ASYNC_PERSIST);
}

async_status groups_check_names(void)
{
    async_status status = ASYNC_OK;
    for (const async_abi_stored *each = NULL; (each = catalog_next(each));) {
        failure *why = NULL;
        if (!catalog_is_unique(each) &&
            is_stored_on(each, declared_resolve(each->function->executor, &why)))
            status = report_problem(
                ASYNC_INVALID, NULL,
                "two functions would be stored as '%s': rename one of them, or its file",
                each->name);
        failure_release(why);
    }
    return status;
}

/* Returns false for lack of memory. */
static bool bind(row_group *group)
{
    failure *why = NULL;
    if (group->source.stored && !group->executor)
        group->executor = declared_resolve(group->source.stored->function->executor, &why);
    report_failure(why);
    return !group->source.stored || group->executor;
}

static bool add_own(row_source source, const char *shape)
{
    if (!catalog_is_unique(source.stored))
        return true;
    row_group *group = find_or_add(source.stored->name, shape);
    if (!group)
        return false;
    if (group->source.stored != source.stored)
        group->executor = NULL;
    group->source = source;
    bool is_bound = bind(group);
    group->is_wanted |= is_stored_on(source.stored, group->executor);
    return is_bound;
}

bool groups_add_own(void)
{
    bool is_whole = groups.has_changed = true;
    for (row_group *each = group_at(groups.all.first); each; each = group_at(each->node.next))
        each->is_judged = false;
    for (const async_abi_stored *each = NULL; is_whole && (each = catalog_next(each));)
        is_whole =
            add_own((row_source){each, .is_own = true}, signature_of(each->function, true).text);
    for (durable_job *each = NULL; is_whole && (each = firings_next(each));) {
        const firing_rule *rule = firing_rule_of(each);
        is_whole = rule->is_disabled ||
                   add_own((row_source){rule->stored, each, true}, firing_signature(each));
    }
    return is_whole;
}

/* ---- The store's groups ---- */

static bool has_signature(const async_abi_stored *stored, const char *text)
{
    enum { LENGTH = sizeof(signature) - 1 };
    return strncmp(text, signature_of(stored->function, true).text, LENGTH) == 0 ||
           strncmp(text, signature_of(stored->function, false).text, LENGTH) == 0;
}

static durable_job *find_job(const async_abi_stored *stored, const char *shape)
{
    durable_job *each = NULL;
    while ((each = firings_next(each)) &&
           (firing_rule_of(each)->stored != stored || strcmp(firing_signature(each), shape) != 0))
        continue;
    return each;
}

/* A value that does not fit says nothing about the other rows. */
static void choose_function(row_group *group, const char *arguments)
{
    const char *marks = strchr(group->signature, '!');
    for (const async_abi_stored *each = NULL; (each = catalog_next_named(each, group->function));) {
        row_source source = {each, find_job(each, group->signature),
                             has_signature(each, group->signature)};
        if ((marks && strstr(marks, signature_of_reader(each).text)) ||
            (source.job && firing_rule_of(source.job)->is_disabled)) {
            group->is_no_news =
                true; /* a lease has reported the mark, or the user has disabled it */
            continue;
        }
        async_abi_builder trial = {0};
        async_status status =
            source.is_own ? ASYNC_OK : codec_decode(each->function, arguments, false, &trial);
        async_release(trial.call);
        if (status != ASYNC_INVALID &&
            (!group->source.stored || strcmp(each->name, group->function) == 0))
            group->source = source;
    }
}

/* Without memory, it is left for the next time. */
static void note_group(const char *const *columns, void *unused)
{
    enum { FUNCTION, SIGNATURE, IS_TAKEN, ARGUMENTS };
    (void)unused;
    row_group *group = find_or_add(columns[FUNCTION], columns[SIGNATURE]);
    if (!group)
        return;
    if (!group->is_wanted && !group->is_judged && columns[ARGUMENTS]) {
        if (!group->source.stored)
            choose_function(group, columns[ARGUMENTS]);
        group->is_wanted = group->source.stored != NULL;
        group->is_judged = groups.has_changed = true;
    }
    group->is_stranded = group->is_judged && !group->is_wanted && !column_number(columns[IS_TAKEN]);
}

static bool is_taken(const row_group *group)
{
    return group->source.stored != NULL;
}

static bool is_declined(const row_group *group)
{
    return group->is_judged && !group->source.stored;
}

static bool is_known(const row_group *group)
{
    return group->is_wanted || group->is_judged;
}

/* Returns the groups that pass, as a statement takes them, for free(); or NULL. */
static char *write_groups(bool (*passes)(const row_group *group))
{
    text_buffer out = text_on_heap(PTRDIFF_MAX);
    text_add(&out, "\n");
    for (const row_group *each = NULL; (each = groups_next(each));) {
        if (passes(each))
            text_printf(&out, "%s %s\n", each->function, each->signature);
    }
    return text_take(&out);
}

void groups_read(store_connection *store)
{
    char *known = write_groups(is_known);
    store_query(store, SQL_GROUPS, VALUES(TEXT(known ? known : "")), note_group, NULL);
    free(known);
}

void groups_offer(store_connection *store, int64_t ms)
{
    char *takes = write_groups(is_taken), *declines = write_groups(is_declined);
    if (takes && declines)
        store_run(store, SQL_OFFER,
                  VALUES(NUMBER(connection_process()), NUMBER(ms), TEXT(takes), TEXT(declines)));
    free(takes);
    free(declines);
}

static void report_stranded(const row_group *group)
{
    const char *message =
        catalog_next_named(NULL, group->function)
            ? "stored calls are kept and will not run here: its parameters have changed"
            : "stored calls are kept and will not run here: this program cannot run "
              "that function from the store";
    report_error(&(async_error){ASYNC_WRONG_TYPE, 0, message, group->function, "", ""});
}

bool groups_review(void)
{
    bool has_changed = groups.has_changed;
    groups.has_changed = false;
    for (row_group *each = group_at(groups.all.first); each; each = group_at(each->node.next)) {
        groups.has_changed |= !bind(each);
        if (each->is_stranded && !each->is_reported && !each->is_no_news)
            report_stranded(each);
        each->is_reported = each->is_stranded;
        each->is_stranded = false;
    }
    return has_changed;
}

/* The parent's thread may have been changing the list. */
void groups_reset(void)
{
    static const void *volatile inherited[2]; /* keeps them reachable, for leak checkers */
    if (groups.all.first)
        inherited[inherited[0] != NULL] = groups.all.first;
    groups.all = (list){0};
}
