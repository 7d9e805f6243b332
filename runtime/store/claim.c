#include "store/claim.h"

#include "base/text.h"
#include "call/gate.h"
#include "call/rules.h"
#include "store/batch_name.h"
#include "store/catalog.h"
#include "store/connection.h"
#include "store/groups.h"
#include "store/keys.h"
#include "store/reaper.h"

#include <limits.h>

/* An executor that runs stored calls. */
typedef struct {
    list_node node;
    async_executor *executor;
    lease_quota *quota;
    bool has_backlog;
    int most_rows;        /* in one claim */
    int64_t last_urgency; /* up to which it has taken all rows since it last started over */

    /* Of the present claim. */
    int places; /* or 0, if there is none */
    char *keys;
    bool limits_store;   /* one of its functions does */
    int64_t end_urgency; /* it takes only the rows before this */
    instant allowed_at;
    int64_t token, asked_at;
    list rows;
    lease *spare; /* to release them all with */
    bool has_lost_a_row;
} consumer;

static list consumers;

static consumer *consumer_after(const consumer *previous)
{
    list_node *node = previous ? previous->node.next : consumers.first;
    return node ? CONTAINER_OF(node, consumer, node) : NULL;
}

static bool add_consumer(async_executor *executor)
{
    for (const consumer *each = NULL; (each = consumer_after(each));) {
        if (each->executor == executor)
            return true;
    }
    lease_quota *quota = leases_quota_of(executor, true);
    consumer *added = quota ? malloc(sizeof *added) : NULL;
    if (added) {
        *added = (consumer){
            .executor = executor, .quota = quota, .most_rows = INT_MAX, .last_urgency = INT64_MIN};
        list_append(&consumers, &added->node);
    }
    return added != NULL;
}

bool claims_update(void)
{
    bool is_done = true;
    for (const row_group *each = NULL; is_done && (each = groups_next(each));)
        is_done = !each->is_wanted || (each->executor && add_consumer(each->executor));
    return is_done;
}

void claims_start_over(void)
{
    for (consumer *each = NULL; (each = consumer_after(each));)
        each->last_urgency = INT64_MIN;
}

void claims_expect_rows(void)
{
    claims_start_over();
    for (consumer *each = NULL; (each = consumer_after(each));)
        each->has_backlog = true;
}

bool claims_have_backlog(void)
{
    const consumer *each = NULL;
    while ((each = consumer_after(each)) && !each->has_backlog)
        continue;
    return each != NULL;
}

/* ---- What to ask for ---- */

static void add_store_limit(text_buffer *out, const async_abi_stored *stored)
{
    const async_abi_numbers *numbers = rules_of(stored->function);
    text_add(out, ", \"l\": ");
    keys_add_text(out, catalog_first_name(stored));
    text_printf(out, ", \"r\": %ld, \"t\": %ld, \"p\": %ld",
                numbers->running > 0 ? numbers->running : INT_MAX,
                numbers->rate > 0 ? numbers->rate : INT_MAX, numbers->per);
}

/* Returns them for free(), or NULL. Stores how many rows they allow at most. A function that has
 * reached its limit is left out until one of its calls ends, or until `*again`. */
static char *write_keys(consumer *self, int *most, instant *again)
{
    text_buffer out = text_on_heap(PTRDIFF_MAX);
    *most = 0;
    self->limits_store = false;
    for (const row_group *each = NULL; (each = groups_next(each));) {
        int allowed = each->is_wanted && each->executor == self->executor
                          ? limit_count_free(each->source.stored->function, again)
                          : 0;
        if (allowed == 0)
            continue;
        text_add(&out, *most == 0 ? "[" : ", ");
        keys_add_group(&out, each->function, each->signature);
        text_printf(&out, "%d, \"n\": ", allowed);
        keys_add_text(&out, each->source.stored->name);
        const async_abi_policies *policies = each->source.stored->function->policies;
        if (policies && policies->limits_store) {
            add_store_limit(&out, each->source.stored);
            self->limits_store = true;
        }
        text_add(&out, "}");
        *most = allowed < INT_MAX - *most ? *most + allowed : INT_MAX;
    }
    text_add(&out, "]");
    return text_take(&out);
}

static void prepare(consumer *self, int64_t asked_at, instant *again, bool *is_crowded)
{
    if (leases_end_rewind(self->quota))
        self->last_urgency = INT64_MIN;
    int most, places = leases_reserve(self->quota, self->most_rows, is_crowded);
    self->end_urgency = INT64_MAX;
    if (places == 0 && self->last_urgency < STORE_URGENCY(0, PRIORITY_LOW)) {
        call_priority above;
        places = leases_reserve_to_pass(self->quota, &above);
        self->end_urgency = STORE_URGENCY(0, above);
    }
    if (places == 0 || self->last_urgency >= self->end_urgency) {
        leases_unreserve(self->quota, places);
        return;
    }
    self->keys = write_keys(self, &most, again);
    self->has_backlog = most > 0;
    self->token = connection_new_token();
    self->spare = self->keys && most > 0 ? lease_new(self->quota, self->token, asked_at) : NULL;
    self->places = !self->spare ? 0 : most < places ? most : places;
    self->asked_at = asked_at;
    self->allowed_at = NEVER;
    self->has_lost_a_row = false;
    leases_unreserve(self->quota, places - self->places);
}

bool claims_prepare(int64_t asked_at, instant *again, bool *is_crowded)
{
    bool has_claim = false;
    for (consumer *each = NULL; (each = consumer_after(each));) {
        if (each->has_backlog)
            prepare(each, asked_at, again, is_crowded);
        has_claim |= each->places > 0;
    }
    return has_claim;
}

/* ---- Claiming ---- */

bool claims_need_lock(void)
{
    const consumer *each = NULL;
    while ((each = consumer_after(each)) && !(each->places > 0 && each->limits_store))
        continue;
    return each != NULL;
}

void claims_write(store_connection *store)
{
    if (claims_need_lock()) {
        store_run(store, SQL_END_STARTS, NO_VALUES);
        store_run(store, SQL_DROP_STARTS, NO_VALUES);
    }
    for (const consumer *each = NULL; (each = consumer_after(each));) {
        if (each->places == 0)
            continue;
        claim_order order = quota_concurrency(each->quota) > 1 ? ORDER_LOOSE
                            : reaper_doubts_predecessor()      ? ORDER_YIELDING
                                                               : ORDER_STRICT;
        store_run(store, SQL_CLAIM,
                  VALUES(TEXT(each->keys), NUMBER(each->places), NUMBER(each->token),
                         NUMBER(each->last_urgency), NUMBER(each->end_urgency), NUMBER(order),
                         NUMBER(connection_lease_ms()), TEXT(connection_runner())));
        if (each->limits_store)
            store_run(store, SQL_ADD_STARTS, VALUES(TEXT(each->keys), NUMBER(each->token)));
    }
}

/* A copy of a row, since nothing may run before its operation has succeeded. */
typedef struct {
    list_node node;
    claimed_row row;
    const row_group *group;
    lease *lease;
    char texts[];
} row_copy;

static void copy_row(const char *const *columns, void *claiming)
{
    consumer *self = claiming;
    const row_group *group = groups_find(columns[ROW_FUNCTION], columns[ROW_SIGNATURE]);
    size_t size = strlen(columns[ROW_ARGUMENTS]) + 1;
    size_t context_size = columns[ROW_CONTEXT] ? strlen(columns[ROW_CONTEXT]) + 1 : 0;
    row_copy *copy = group ? malloc(sizeof *copy + size + context_size) : NULL;
    lease *prepared = copy ? lease_new(self->quota, self->token, self->asked_at) : NULL;
    if (!prepared) {
        free(copy);
        self->has_lost_a_row = true;
        return;
    }
    *copy = (row_copy){.group = group, .lease = prepared};
    copy->row.arguments = memcpy(copy->texts, columns[ROW_ARGUMENTS], size);
    if (columns[ROW_CONTEXT])
        copy->row.context = memcpy(copy->texts + size, columns[ROW_CONTEXT], context_size);
    for (int i = ROW_TIMEOUT; i < ROW_BATCH; i++)
        copy->row.numbers[i] = column_number(columns[i]);
    copy->row.numbers[ROW_ID] = column_number(columns[ROW_ID]);
    copy->row.batch = batch_digest(columns[ROW_BATCH]);
    list_append(&self->rows, &copy->node);
}

static void note_next_start(const char *const *columns, void *claiming)
{
    long ms = (long)column_number(columns[0]);
    if (columns[0])
        ((consumer *)claiming)->allowed_at = clock_after(ms > 1 ? ms : 1);
}

void claims_read(store_connection *store)
{
    for (consumer *each = NULL; (each = consumer_after(each));) {
        if (each->places > 0)
            store_query(store, SQL_FETCH, VALUES(NUMBER(each->token)), copy_row, each);
        if (each->places > 0 && each->limits_store)
            store_query(store, SQL_NEXT_START, VALUES(TEXT(each->keys)), note_next_start, each);
    }
}

/* Large rows may take so long to read that their lease is half over, or the claim times out. The
 * same claim would then fail for ever. */
static void adapt_size(consumer *self, bool is_whole)
{
    bool was_slow = clock_since_boot() - self->asked_at > connection_lease_ms() / 4 * MILLISECOND;
    if (was_slow || !is_whole)
        self->most_rows = (self->places + 1) / 2;
    else if (self->most_rows <= INT_MAX / 2)
        self->most_rows *= 2;
}

static void finish(consumer *self, bool is_whole)
{
    int started = 0;
    for (list_node *node; (node = list_take_first(&self->rows));) {
        row_copy *each = CONTAINER_OF(node, row_copy, node);
        if (is_whole) {
            self->last_urgency =
                STORE_URGENCY(each->row.numbers[ROW_ID], each->row.numbers[ROW_PRIORITY]);
            lease_start(each->lease, &each->group->source, &each->row);
            started++;
        } else {
            free(each->lease);
        }
        free(each);
    }
    adapt_size(self, is_whole);
    leases_unreserve(self->quota, self->places - started);
    if (is_whole)
        free(self->spare);
    else
        lease_unclaim(self->spare);
    bool may_have_more = !is_whole || started == self->places;
    bool has_passed = self->end_urgency != INT64_MAX;
    self->has_backlog = may_have_more || has_passed;
    if (has_passed && !may_have_more)
        self->last_urgency = self->end_urgency;
}

instant claims_finish(bool has_succeeded)
{
    instant allowed_at = NEVER;
    for (consumer *each = NULL; (each = consumer_after(each));) {
        if (each->places > 0) {
            finish(each, has_succeeded && !each->has_lost_a_row);
            allowed_at = clock_earlier(allowed_at, each->allowed_at);
        }
        free(each->keys);
        each->keys = NULL;
        each->places = 0;
    }
    return allowed_at;
}

/* The parent's thread may have been holding rows, or changing the lists. */
void claims_reset(void)
{
    static const void *volatile inherited[2]; /* keeps them reachable, for leak checkers */
    if (consumers.first)
        inherited[inherited[0] != NULL] = consumers.first;
    consumers = (list){0};
}
