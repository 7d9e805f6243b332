#include "store/enqueue.h"

#include "call/gate.h"
#include "call/rules.h"
#include "executor/decoration.h"
#include "os/wall_clock.h"
#include "store/batch_name.h"
#include "store/catalog.h"
#include "store/codec.h"
#include "store/group_commit.h"
#include "store/join.h"
#include "store/keys.h"
#include "store/lease.h"
#include "store/poller.h"

/* A call as text. */
typedef struct {
    const async_abi_stored *stored;
    signature signature;
    char *arguments, *context; /* for free(); the second may be NULL */
    stored_keys keys;
    async_options options; /* with its batches' names as they are written */
    call_priority priority;
    batch_name batch, after;
    int64_t token, id; /* if it is claimed as it is stored */
} new_row;

/* Returns ASYNC_OK, or why it cannot be stored. */
static async_status write_row(async_future *call, new_row *row, const char **problem)
{
    *problem = "it cannot be stored: another function has the same name and file name";
    if (!catalog_is_unique(row->stored))
        return ASYNC_INVALID;
    *problem = "it cannot be stored: a batch's name has more than 512 bytes";
    async_options *options = &row->options;
    if ((options->batch && !(options->batch = batch_name_write(&row->batch, options->batch))) ||
        (options->after && !(options->after = batch_name_write(&row->after, options->after))))
        return ASYNC_INVALID;
    *problem = "it cannot be stored: its arguments take more than 16 MiB as JSON";
    async_status status = codec_encode(call, &row->arguments);
    if (status != ASYNC_OK)
        return status;
    *problem = "it cannot be stored: its key must be an integer, or a string of up to 512 bytes";
    status = keys_write(call, options->batch, options->after, &row->keys);
    char *context = decoration_save(call);
    if (context && !(row->context = codec_quote(context)))
        status = ASYNC_NO_MEMORY;
    free(context);
    return status;
}

static const char *first_state(const new_row *row)
{
    return row->keys.unique                        ? "new"
           : row->options.delay || row->options.at ? "delayed"
           : row->options.after                    ? "blocked"
           : row->keys.serial                      ? "arrived"
                                                   : "pending";
}

#define FIRST_VALUES(row)                                                                          \
    TEXT((row)->stored->name), TEXT((row)->signature.text), TEXT((row)->arguments),                \
        TEXT((row)->context), NUMBER((row)->options.timeout), TEXT((row)->options.batch),          \
        NUMBER((row)->priority)

/* ---- Claiming a row as it is inserted, which saves a commit ---- */

static void note_id(const char *const *columns, void *inserted)
{
    ((new_row *)inserted)->id = column_number(columns[0]);
}

static void insert_claimed(store_connection *store, void *inserted)
{
    new_row *row = inserted;
    store_query(store, SQL_INSERT_CLAIMED,
                VALUES(FIRST_VALUES(row), NUMBER(row->token), NUMBER(connection_lease_ms()),
                       TEXT(connection_runner())),
                note_id, row);
}

/* It must not pass older rows, and on one thread not even those of another process that the poller
 * has yet to see. Returns NULL if the row has to take the usual way. */
static lease *prepare_claim(const async_future *call, new_row *row)
{
    lease_quota *quota = leases_quota_of(call->executor, false);
    if (!quota || strcmp(first_state(row), "pending") != 0 ||
        rules_are_limited(rules_of(call->function)) || quota_concurrency(quota) == 1 ||
        !poller_is_caught_up() || leases_reserve(quota, 1, &(bool){false}) == 0)
        return NULL;
    row->token = connection_new_token();
    lease *prepared = lease_new(quota, row->token, clock_since_boot());
    if (!prepared)
        leases_unreserve(quota, 1);
    return prepared;
}

/* Returns ASYNC_REJECTED if it has stored nothing, and the row is to take the usual way. */
static async_status store_claimed(const async_future *call, new_row *row, store_error *why)
{
    lease *claimed = prepare_claim(call, row);
    if (!claimed)
        return ASYNC_REJECTED;
    store_work work = {insert_claimed, .context = row, .call_size = strlen(row->arguments)};
    bool is_committed = group_commit(work, why);
    if (is_committed && row->id != 0) {
        lease_start(claimed, &(row_source){.stored = row->stored, .is_own = true},
                    &(claimed_row){.numbers = {[ROW_ID] = row->id,
                                               [ROW_TIMEOUT] = row->options.timeout,
                                               [ROW_PRIORITY] = row->priority},
                                   .batch = batch_digest(row->options.batch),
                                   .arguments = row->arguments,
                                   .context = row->context});
        return ASYNC_OK;
    }
    leases_unreserve(leases_quota_of(call->executor, false), 1);
    lease_unclaim(claimed);
    return is_committed ? ASYNC_OK : ASYNC_STORE_FAILED;
}

/* ---- Storing ---- */

static void insert(store_connection *store, void *values)
{
    store_run(store, SQL_INSERT, values);
}

static void sum_changes(store_connection *store, void *unused)
{
    (void)unused;
    store_run(store, SQL_TRY_LOCK, NO_VALUES);
    store_run(store, SQL_SUM_CHANGES, NO_VALUES);
}

/* Consumers sum the changes to batches. Without any, a batch would take ever longer to count. */
static void help_to_sum(void)
{
    static atomic_uint rows;
    if (!poller_is_running() && ++rows % STORE_STEP == 0)
        group_commit((store_work){.write = sum_changes}, &(store_error){""});
}

static async_status store_row(const async_future *call, new_row *row, bool is_joined,
                              store_error *why)
{
    store_value values[] = {FIRST_VALUES(row),
                            TEXT(first_state(row)),
                            TEXT(row->keys.serial),
                            TEXT(row->keys.function),
                            TEXT(row->keys.unique),
                            NUMBER(row->options.delay),
                            NUMBER((int64_t)row->options.at * 1000),
                            TEXT(row->options.after),
                            {.kind = VALUE_END}};
    async_status status = is_joined ? join_insert(values, why) : store_claimed(call, row, why);
    if (status == ASYNC_OK && is_joined)
        poller_note_joined_row();
    if (status != ASYNC_REJECTED)
        return status;
    store_work work = {insert, .context = values, .call_size = strlen(row->arguments),
                       .has_news = true};
    if (!group_commit(work, why))
        return ASYNC_STORE_FAILED;
    poller_note_row();
    if (row->options.batch || row->options.after)
        help_to_sum();
    return ASYNC_OK;
}

static async_status enqueue(async_future *call, const async_options *options, bool is_joined)
{
    executor_hooks.on_first_use(); /* a process that only stores calls may never use an executor */
    new_row row = {.stored = call->function->stored,
                   .signature = signature_of(call->function, true),
                   .options = *options,
                   .priority = call->priority};
    if (row.options.at != 0 && row.options.at * SECOND <= wall_clock_now())
        row.options.at = 0;
    store_error why;
    const char *problem;
    async_status status = write_row(call, &row, &problem);
    if (status == ASYNC_OK) {
        status = store_row(call, &row, is_joined, &why);
        problem = why.text;
    }
    free(row.arguments);
    free(row.context);
    keys_free(&row.keys);

    bool has_future = !future_is_private(future_flags(call));
    if (status == ASYNC_NO_MEMORY)
        problem = "no memory to store it";
    call_refuse(call, status != ASYNC_OK ? call_failure(call, status, problem, false)
                      : has_future       ? call_stored_outcome(call)
                                         : NULL);
    return status;
}

async_status enqueue_durable(async_future *call, const async_options *options)
{
    call_set_priority(call, priority_of(call->function, options->priority));
    return enqueue(call, options, join_is_active());
}

async_status enqueue_overflow(async_future *call, const async_options *options)
{
    async_options all = options ? *options : (async_options){0};
    const call_policy *policy = call_policy_of(call);
    long timeout = policy ? ((const gated_call *)policy)->timeout_ms : 0; /* no job is stored */
    all.timeout = timeout != rules_of(call->function)->timeout ? timeout : 0;
    return enqueue(call, &all, false);
}
