#include "store/enqueue.h"

#include "base/text.h"
#include "call/builder.h"
#include "call/gate.h"
#include "call/rules.h"
#include "executor/decoration.h"
#include "store/catalog.h"
#include "store/codec.h"
#include "store/group_commit.h"
#include "store/join.h"
#include "store/lease.h"
#include "store/poller.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_KEY = 512 }; /* a database cannot index much more */

/* ---- A call as text ---- */

/* Each is for free(), and all but the first may be NULL. */
typedef struct {
    char *arguments, *context, *serial_key, *unique_key;
    async_status status;
    const char *problem;
} call_text;

static void fail(call_text *text, async_status status, const char *problem)
{
    if (text->status == ASYNC_OK) {
        text->status = status;
        text->problem = status == ASYNC_NO_MEMORY ? "no memory to store it" : problem;
    }
}

/* As in a URL, so that any bytes are text. */
static void add_escaped(text_buffer *out, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        unsigned char byte = (unsigned char)bytes[i];
        text_printf(out, byte < ' ' || byte > '~' || strchr("%:", byte) ? "%%%02X" : "%c", byte);
    }
}

/* Such as mail:n:17 or mail:s:ann. Rows hold these, so the form never changes. */
static char *write_key(call_text *text, async_future *call,
                       void (*evaluate)(async_abi_key *key, void *frame), const char *realm)
{
    call_key *key = key_of(call, evaluate, NULL);
    text_buffer out = text_on_heap(PTRDIFF_MAX);
    add_escaped(&out, realm, strnlen(realm, LONGEST_KEY / 2));
    if (key && key->kind == KEY_NUMBER) {
        long long number;
        memcpy(&number, key->bytes, sizeof number);
        text_printf(&out, ":n:%lld", number);
    } else if (key && (key->kind == KEY_ADDRESS || key->size > LONGEST_KEY)) {
        fail(text, ASYNC_INVALID,
             "it cannot be stored: its key must be an integer, or a string of up to 512 bytes");
    } else if (key) {
        text_add(&out, key->kind == KEY_TEXT ? ":s:" : ":null");
        add_escaped(&out, key->bytes, key->size);
    }
    char *written = text_take(&out);
    if (!key || !written)
        fail(text, ASYNC_NO_MEMORY, NULL);
    key_free(key);
    return written;
}

static call_text write_call(async_future *call)
{
    const async_abi_policies *policies = call->function->policies;
    call_text text = {0};
    if (!catalog_is_unique(call->function->stored))
        fail(&text, ASYNC_INVALID,
             "it cannot be stored: another function has the same name and file name");
    else
        fail(&text, codec_encode(call, &text.arguments),
             "it cannot be stored: its arguments take more than 16 MiB as JSON");
    if (policies && policies->serial_key)
        text.serial_key = write_key(&text, call, policies->serial_key, call->executor->name);
    if (policies && policies->unique_key)
        text.unique_key = write_key(&text, call, policies->unique_key, "");
    char *context = decoration_save(call);
    if (context && !(text.context = codec_quote(context)))
        fail(&text, ASYNC_NO_MEMORY, NULL);
    free(context);
    return text;
}

/* ---- Committing ---- */

/* To claim a row as it is inserted saves a commit. But it must not pass older rows, and on one
 * thread not even those of another process that the poller has yet to see. */
static lease *prepare_claim(async_executor *executor, int64_t *token)
{
    lease_quota *quota = leases_quota_of(executor, false);
    if (!quota || room_concurrency(executor) == 1 || !poller_is_caught_up() ||
        leases_reserve(quota, 1) == 0)
        return NULL;
    int64_t fresh = connection_new_token();
    lease *prepared = lease_new(quota, fresh, clock_since_boot());
    if (prepared)
        *token = fresh;
    else
        room_unreserve(executor, 1);
    return prepared;
}

static bool may_start_at_once(const async_future *call, const store_insert *row)
{
    const async_abi_numbers *numbers = rules_of(call->function);
    return !row->period && !row->delay && !row->at && !row->serial_key && !row->unique_key &&
           !row->is_probe && !numbers->running && !numbers->rate;
}

static bool commit(async_future *call, store_insert *row, store_error *why)
{
    lease *claimed =
        may_start_at_once(call, row) ? prepare_claim(call->executor, &row->token) : NULL;
    bool is_committed = group_commit(row, NULL, why);
    if (claimed && is_committed && row->id != 0 && row->token != 0) {
        lease_start(claimed, call->function->stored, true,
                    &(store_row){.id = row->id,
                                 .arguments = row->arguments,
                                 .context = row->context,
                                 .timeout = row->timeout});
    } else if (claimed) {
        room_unreserve(call->executor, 1);
        lease_unclaim(claimed);
    } else if (is_committed && row->id != 0) {
        poller_note_row(row->due_in);
    }
    return is_committed;
}

static async_status enqueue(async_future *call, const async_options *options, bool is_joined)
{
    executor_hooks.on_first_use(); /* a process that only stores calls may never use an executor */
    const async_abi_stored *stored = call->function->stored;
    job_firing firing = current_firing;
    current_firing = (job_firing){0};
    char schedule[40];
    if (firing.time != 0)
        snprintf(schedule, sizeof schedule, "%016" PRIx64 " %016" PRIx64,
                 text_digest(TEXT_DIGEST_START, stored->name), firing.schedule);

    call_text text = write_call(call);
    signature shape = signature_of(call->function, STORE_SCHEMA_VERSION);
    store_insert row = {.function = stored->name,
                        .signature = shape.text,
                        .arguments = text.arguments,
                        .context = text.context,
                        .serial_key = text.serial_key,
                        .unique_key = text.unique_key,
                        .timeout = options->timeout,
                        .delay = options->delay,
                        .at = options->at,
                        .firing = firing.time,
                        .schedule = firing.time != 0 ? schedule : NULL,
                        .is_probe = firing.is_probe,
                        .period = firing.period,
                        .is_delay = firing.is_delay};
    store_error why;
    is_joined &= !firing.time && !firing.period;
    if (text.status == ASYNC_OK &&
        !(is_joined ? join_insert(&row, &why) : commit(call, &row, &why)))
        fail(&text, ASYNC_STORE_FAILED, why.text);
    else if (text.status == ASYNC_OK && is_joined)
        poller_note_joined_row();
    free(text.arguments);
    free(text.context);
    free(text.serial_key);
    free(text.unique_key);

    bool has_future = !future_is_private(future_flags(call));
    call_refuse(call, text.status != ASYNC_OK
                          ? call_failure(call, text.status, text.problem, firing.is_quiet)
                      : has_future ? call_stored_outcome(call)
                                   : NULL);
    return text.status;
}

async_status enqueue_durable(async_future *call, const async_options *options)
{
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
