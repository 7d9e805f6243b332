/* With one process, the chores that need no time can be done as a row comes or goes. */
#include "store/memory.h"

#include "base/list.h"
#include "os/clock.h"
#include "os/compiler.h"
#include "os/wall_clock.h"
#include "store/batch_name.h"
#include "store/keys.h"

#include <inttypes.h>
#include <search.h>
#include <stdio.h>

typedef struct row row;

/* What has one key: a group, a line, the calls with one unique key, a batch, or a job. */
typedef struct {
    const char *key;
    list rows;    /* those that have joined a line; a job's runs; a batch's live ones */
    row *waiting; /* a heap: a group's pending rows, or those that a batch blocks */
    async_batch_counts counts; /* of a batch; `pending` includes the running */
    int64_t latest;   /* the last row to be stored with a unique key; or in a line, with a delay */
    list_node node;   /* among the groups, the jobs, or the batches to look at */
    int taken;        /* from a group, by the present claim */
    int64_t id, last; /* of a job; `last` is also when a batch last changed */
    char text[];
} bucket;

struct row {
    int64_t id, created, due, owner, timeout, attempts, priority;
    char *function, *signature, *arguments, *context;
    bucket *group, *line, *equals, *job, *batch, *after;
    row **link, *left, *right; /* in a heap, unless `link` is NULL */
    int64_t rank;              /* which orders that, before the id */
    list_node of_running, in_line, of_job, of_batch;
    bool is_delayed, has_failed, is_cancelled, is_retrying;
};

static struct {
    store_connection connection;
    store_error *why;
    bool has_failed;
    void *buckets; /* a tree */
    list groups, jobs, batches, running;
    row *timed; /* a heap */
    row **rows; /* by id */
    int64_t last_id, capacity, last_job;
} store = {.connection = {&memory_store}};

/* A statement's values and visitor. */
typedef struct {
    const store_value *values;
    store_visitor *visit;
    void *context;
} query;

static int64_t now_ms(void)
{
    return wall_clock_now() / MILLISECOND;
}

static void *checked(void *memory)
{
    if (!memory)
        *store.why = (store_error){"the test's store has no memory"};
    store.has_failed |= !memory;
    return memory;
}

static void answer(const query *asked, const store_value *values)
{
    char digits[STORE_MOST_COLUMNS][24];
    const char *columns[STORE_MOST_COLUMNS];
    for (int i = 0; values[i].kind != VALUE_END; i++) {
        snprintf(digits[i], sizeof *digits, "%" PRId64, values[i].number);
        columns[i] = values[i].kind == VALUE_TEXT ? values[i].text : digits[i];
    }
    asked->visit(columns, asked->context);
}

/* ---- Finding ---- */

static int compare(const void *a, const void *b)
{
    return strcmp(((const bucket *)a)->key, ((const bucket *)b)->key);
}

/* Returns NULL for a key that is NULL, and for lack of memory. */
static bucket *bucket_of(const char *key)
{
    bucket **found = key ? tfind(&(bucket){.key = key}, &store.buckets, compare) : NULL;
    bucket *added = key && !found ? checked(calloc(1, sizeof *added + strlen(key) + 1)) : NULL;
    if (!added)
        return found ? *found : NULL;
    added->key = memcpy(added->text, key, strlen(key) + 1);
    if (checked(tsearch(added, &store.buckets, compare)))
        return added;
    free(added);
    return NULL;
}

/* Its key is how a claim names it. */
static bucket *group_of(const char *function, const char *signature)
{
    text_buffer out = text_on_heap(PTRDIFF_MAX);
    keys_add_group(&out, function, signature);
    char *key = checked(text_take(&out));
    bucket *group = bucket_of(key);
    free(key);
    if (group && !list_is_linked(&group->node))
        list_append(&store.groups, &group->node);
    return group;
}

/* No other key starts with a control character. */
static bucket *batch_of(const char *name)
{
    char key[1 + sizeof(batch_name)];
    snprintf(key, sizeof key, "\t%s", name ? name : "");
    bucket *batch = name ? bucket_of(key) : NULL;
    if (batch && !batch->rows.first && !batch->waiting && batch->counts.dead == 0 &&
        batch->last < now_ms() - STORE_BATCH_MEMORY_MS)
        batch->counts = (async_batch_counts){0};
    return batch;
}

static bucket *bucket_at(list_node *node)
{
    return CONTAINER_OF(node, bucket, node);
}

static row *row_with(int64_t id)
{
    return id > 0 && id <= store.last_id ? store.rows[id] : NULL;
}

static bool is_running(const row *self)
{
    return list_is_linked(&self->of_running);
}

/* ---- Moving rows ---- */

static void hang(row **link, row *self)
{
    *link = self;
    if (self)
        self->link = link;
}

/* Makes one skew heap of two. */
static void meld(row **link, row *a, row *b)
{
    while (a && b) {
        bool is_a_first = a->rank != b->rank ? a->rank < b->rank : a->id < b->id;
        row *first = is_a_first ? a : b;
        b = is_a_first ? b : a;
        a = first->right;
        hang(link, first);
        hang(&first->right, first->left);
        link = &first->left;
    }
    hang(link, a ? a : b);
}

static void take_out(row *self)
{
    if (self->link)
        meld(self->link, self->left, self->right);
    if (is_running(self))
        list_remove(&store.running, &self->of_running);
    self->link = NULL;
    self->left = self->right = NULL;
}

static void move(row *self, row **heap, int64_t rank)
{
    take_out(self);
    self->rank = rank;
    meld(heap, *heap, self);
}

static void make_pending(row *self)
{
    self->is_delayed = self->is_retrying = false;
    if (self->line && !list_is_linked(&self->in_line))
        list_append(&self->line->rows, &self->in_line);
    if (!self->line || self->line->rows.first == &self->in_line)
        move(self, &self->group->waiting, STORE_URGENCY(self->id, self->priority));
    else
        take_out(self);
}

static void note_if_clear(bucket *batch)
{
    if (batch->waiting && !batch->rows.first && !list_is_linked(&batch->node))
        list_append(&store.batches, &batch->node);
}

/* Even an empty batch holds it until the next round, since the rest may be about to be stored. */
static void make_due(row *self)
{
    if (self->is_delayed && self->after) {
        move(self, &self->after->waiting, 0);
        note_if_clear(self->after);
    } else {
        make_pending(self);
    }
}

static void wake(void)
{
    while (store.timed && store.timed->due <= now_ms())
        make_due(store.timed);
}

static void unblock(const query *asked)
{
    for (list_node *node; (node = list_take_first(&store.batches));) {
        for (const bucket *batch = bucket_at(node); batch->waiting && !batch->rows.first;) {
            make_pending(batch->waiting);
            answer(asked, VALUES(NUMBER(1)));
        }
    }
}

static void free_row(row *self)
{
    if (self) {
        free(self->function);
        free(self->signature);
        free(self->arguments);
        free(self->context);
    }
    free(self);
}

static void leave_batch(row *self, bool is_dead)
{
    bucket *batch = self->batch;
    list_remove(&batch->rows, &self->of_batch);
    batch->counts.pending--;
    ++*(self->is_cancelled ? &batch->counts.cancelled
        : is_dead          ? &batch->counts.dead
                           : &batch->counts.done);
    batch->last = now_ms();
    note_if_clear(batch);
}

/* Nothing here could retry a dead row, so that goes too. */
static void remove_row(row *self, bool is_dead)
{
    take_out(self);
    if (self->job)
        list_remove(&self->job->rows, &self->of_job);
    bool has_turn = self->line && self->line->rows.first == &self->in_line;
    if (self->line && list_is_linked(&self->in_line))
        list_remove(&self->line->rows, &self->in_line);
    if (has_turn && self->line->rows.first)
        make_pending(CONTAINER_OF(self->line->rows.first, row, in_line));
    if (self->batch)
        leave_batch(self, is_dead);
    store.rows[self->id] = NULL;
    free_row(self);
}

static void stop_running(row *self, int64_t pause)
{
    self->due = now_ms() + pause;
    self->is_retrying = true;
    if (self->is_cancelled)
        remove_row(self, false);
    else if (pause > 0)
        move(self, &store.timed, self->due);
    else
        make_pending(self);
}

static bool can_merge(const row *late)
{
    const row *early = late->equals ? row_with(late->equals->latest) : NULL;
    if (!early || !early->equals || (early->is_delayed && early->due > late->due))
        return false;
    if (early->batch != late->batch || early->after != late->after ||
        (late->after && !early->is_delayed))
        return false;
    const row *delayed = late->line && late->is_delayed ? row_with(late->line->latest) : NULL;
    if (delayed && delayed->is_delayed)
        return early == delayed;
    return !late->line ||
           (late->line->rows.first && late->line->rows.first->previous == &early->in_line);
}

static char *copy(const char *text)
{
    return text ? checked(strdup(text)) : NULL;
}

/* ---- The statements ---- */

static void add_row(const store_value *values, bucket *job)
{
    enum {
        FUNCTION,
        SIGNATURE,
        ARGUMENTS,
        CONTEXT,
        TIMEOUT,
        BATCH,
        PRIORITY,
        STATE,
        SERIAL_KEY,
        FUNCTION_KEY,
        UNIQUE_KEY,
        DELAY,
        AT,
        AFTER
    };
    int64_t now = now_ms(), delay = values[DELAY].number, at = values[AT].number;
    if (store.last_id + 1 >= store.capacity) {
        row **rows =
            checked(realloc(store.rows, (size_t)(2 * store.capacity + 64) * sizeof(row *)));
        store.rows = rows ? rows : store.rows;
        store.capacity += rows ? store.capacity + 64 : 0;
    }
    row *self = checked(malloc(sizeof *self));
    if (!self)
        return;
    *self = (row){.created = now,
                  .due = at > now + delay ? at : now + delay,
                  .timeout = values[TIMEOUT].number,
                  .priority = values[PRIORITY].number,
                  .function = copy(values[FUNCTION].text),
                  .signature = copy(values[SIGNATURE].text),
                  .arguments = copy(values[ARGUMENTS].text),
                  .context = copy(values[CONTEXT].text),
                  .group = group_of(values[FUNCTION].text, values[SIGNATURE].text),
                  .line = bucket_of(values[SERIAL_KEY].text),
                  .equals = bucket_of(values[UNIQUE_KEY].text),
                  .job = job,
                  .batch = batch_of(values[BATCH].text),
                  .after = batch_of(values[AFTER].text),
                  .is_delayed = delay + at > 0 || values[AFTER].text};
    if (!store.has_failed)
        store.rows[self->id = ++store.last_id] = NULL;
    if (store.has_failed || !self->group || can_merge(self)) {
        free_row(self);
        return;
    }
    store.rows[self->id] = self;
    if (job)
        list_append(&job->rows, &self->of_job);
    if (self->batch) {
        list_append(&self->batch->rows, &self->of_batch);
        self->batch->counts.pending++;
    }
    if (self->equals)
        self->equals->latest = self->id;
    if (self->line && self->is_delayed)
        self->line->latest = self->id;
    if (delay + at > 0)
        move(self, &store.timed, self->due);
    else
        make_due(self);
}

static void finish_rows(const char *ids)
{
    for (char *rest; *ids != ']'; ids = rest) {
        row *done = row_with(strtoll(ids + 1, &rest, 10));
        if (done && is_running(done))
            remove_row(done, false);
    }
}

static void put_back(const store_value *values)
{
    row *self = row_with(values[0].number);
    if (!self || !is_running(self) || self->owner != values[1].number)
        return;
    self->attempts += values[5].number;
    self->has_failed |= values[5].number != 0;
    if (strcmp(values[2].text, "dead") == 0)
        remove_row(self, true);
    else
        stop_running(self, values[3].number);
}

/* Returns the most urgent row before `end` that the keys allow, or NULL. */
static row *find_next(const char *keys, int64_t end)
{
    row *next = NULL;
    for (list_node *node = store.groups.first; node; node = node->next) {
        const bucket *group = bucket_at(node);
        row *first = group->waiting;
        const char *key = first && first->rank < end ? strstr(keys, group->key) : NULL;
        if (key && group->taken < column_number(key + strlen(group->key))) {
            next = first;
            end = first->rank;
        }
    }
    return next;
}

/* The limits of the one process are those of the store. */
static void claim(const store_value *values)
{
    for (list_node *node = store.groups.first; node; node = node->next)
        bucket_at(node)->taken = 0;
    row *next;
    for (int64_t left = values[1].number;
         left > 0 && (next = find_next(values[0].text, values[4].number)); left--) {
        next->group->taken++;
        next->owner = values[2].number;
        next->equals = NULL;
        take_out(next);
        list_append(&store.running, &next->of_running);
    }
}

/* Answers with the claim's rows; or without a visitor, gives them back. */
static void visit_claim(const query *asked)
{
    for (list_node *node = store.running.first, *next; node; node = next) {
        next = node->next;
        row *each = CONTAINER_OF(node, row, of_running);
        if (each->owner == asked->values[0].number && !asked->visit)
            stop_running(each, 0);
        else if (each->owner == asked->values[0].number)
            answer(asked,
                   VALUES(NUMBER(each->id), TEXT(each->function), TEXT(each->signature),
                          TEXT(each->arguments), TEXT(each->context), NUMBER(each->timeout),
                          NUMBER(each->attempts), NUMBER(0), NUMBER(0), NUMBER(each->line != NULL),
                          NUMBER(now_ms() - each->created), NUMBER(each->has_failed),
                          NUMBER(each->priority), TEXT(each->batch ? each->batch->key + 1 : NULL)));
    }
}

static void count_batch(const query *asked)
{
    const bucket *batch = batch_of(asked->values[0].text);
    if (!batch)
        return;
    async_batch_counts all = batch->counts;
    for (EACH(row, each, store.running, of_running))
        all.running += each->batch == batch;
    answer(asked, VALUES(NUMBER(all.pending - all.running), NUMBER(all.running), NUMBER(all.done),
                         NUMBER(all.dead), NUMBER(all.cancelled)));
}

static void cancel_batch(const bucket *batch)
{
    for (list_node *node = batch ? batch->rows.first : NULL, *next; node; node = next) {
        next = node->next;
        row *each = CONTAINER_OF(node, row, of_batch);
        each->is_cancelled = true;
        if (!is_running(each))
            remove_row(each, false);
    }
}

static void read_job(const query *asked)
{
    bucket *job = bucket_of(asked->values[1].text);
    if (!job)
        return;
    if (!list_is_linked(&job->node)) {
        job->id = ++store.last_job;
        list_append(&store.jobs, &job->node);
    }
    int started = 0, waiting = 0;
    for (EACH(row, each, job->rows, of_job))
        ++*(is_running(each) || each->is_retrying ? &started : &waiting);
    answer(asked, VALUES(NUMBER(job->id), NUMBER(job->last), NUMBER(now_ms()), NUMBER(0),
                         NUMBER(started), NUMBER(waiting), NUMBER(0)));
}

static void change_job(store_statement statement, const store_value *values)
{
    list_node *node = store.jobs.first;
    while (node && bucket_at(node)->id != values[0].number)
        node = node->next;
    if (node && statement == SQL_ADD_RUN)
        add_row(VALUES(values[2], values[3], TEXT("{}"), TEXT(NULL), NUMBER(0), TEXT(NULL),
                       values[6], TEXT(NULL), values[4].text ? values[4] : values[5], TEXT(NULL),
                       TEXT(NULL), NUMBER(0), NUMBER(0), TEXT(NULL)),
                bucket_at(node));
    else if (node)
        bucket_at(node)->last = statement == SQL_END_JOB ? now_ms() : values[2].number;
}

static void run(store_connection *unused, store_statement statement, const store_value *values,
                store_visitor *visit, void *context)
{
    (void)unused;
    const query asked = {values, visit, context};
    const row *next = store.timed;
    switch (store.has_failed ? SQL_COUNT : statement) {
    case SQL_INSERT:
        wake(); /* so that those join their lines first */
        add_row(values, NULL);
        break;
    case SQL_FINISH:
        finish_rows(values[0].text);
        break;
    case SQL_PUT_BACK:
        put_back(values);
        break;
    case SQL_WAKE:
        wake();
        break;
    case SQL_PROBE:
        answer(&asked, VALUES(NUMBER(0), NUMBER(0), NUMBER(0),
                              next ? NUMBER(next->due - now_ms()) : TEXT(NULL),
                              NUMBER(store.batches.first != NULL), NUMBER(0)));
        break;
    case SQL_UNBLOCK:
        unblock(&asked);
        break;
    case SQL_COUNT_BATCH:
        count_batch(&asked);
        break;
    case SQL_CANCEL_BATCH:
        cancel_batch(batch_of(values[0].text));
        break;
    case SQL_CLAIM:
        claim(values);
        break;
    case SQL_FETCH:
    case SQL_UNCLAIM:
        visit_claim(&asked);
        break;
    case SQL_READ_JOB:
        read_job(&asked);
        break;
    case SQL_ADD_RUN:
    case SQL_SAVE_JOB:
    case SQL_END_JOB:
        change_job(statement, values);
        break;
    default:
        break;
    }
}

/* ---- The driver ---- */

size_t memory_store_count_waiting(const char *function)
{
    size_t count = 0;
    for (int64_t id = 1; id <= store.last_id; id++) {
        const row *each = store.rows[id];
        count += each && !is_running(each) && strcmp(each->function, function) == 0;
    }
    return count;
}

void memory_store_clear(void)
{
    for (int64_t id = 1; id <= store.last_id; id++)
        free_row(store.rows[id]);
    tdestroy(store.buckets, free);
    store.buckets = NULL;
    store.groups = store.jobs = store.batches = store.running = (list){0};
    store.timed = NULL;
    store.last_id = 0;
}

static store_connection *open_store(const store_request *request, store_error *why)
{
    (void)request, (void)why;
    return &store.connection;
}

static void close_store(store_connection *unused)
{
    (void)unused;
}

static void begin(store_connection *unused, bool writes, long timeout_ms, store_error *why)
{
    (void)unused, (void)writes, (void)timeout_ms;
    store.why = why;
    store.has_failed = false;
}

static void commit(store_connection *unused, bool has_news)
{
    (void)unused, (void)has_news;
}

static bool finish(store_connection *unused)
{
    (void)unused;
    return !store.has_failed;
}

const store_driver memory_store = {.lease_ms = __INT_MAX__,
                                   .open = open_store,
                                   .close = close_store,
                                   .begin = begin,
                                   .run = run,
                                   .commit = commit,
                                   .finish = finish};
