#include "store/claim.h"

#include "base/text.h"
#include "call/gate.h"
#include "call/rules.h"
#include "store/group_commit.h"
#include "store/groups.h"
#include "store/lease.h"
#include "store/reaper.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* An executor that runs stored calls. */
typedef struct {
    list_node node;
    async_executor *executor;
    const async_abi_function *limited; /* its only function; or NULL */
    lease_quota *quota;
    char *keys; /* or NULL, for lack of memory */
    bool has_backlog;

    store_claim claim;
    int64_t asked_at;
    list rows;    /* of that claim, by id */
    lease *spare; /* to release them all with */
    bool has_lost_a_row;
} consumer;

static list consumers;
static bool needs_turns;

static consumer *consumer_at(list_node *node)
{
    return CONTAINER_OF(node, consumer, node);
}

/* ---- What to ask for ---- */

static const async_abi_function *if_limited(const async_abi_function *function)
{
    return rules_of(function)->running > 0 || rules_of(function)->rate > 0 ? function : NULL;
}

static bool takes(const consumer *self, const row_group *group)
{
    return group->is_wanted && group->executor == self->executor &&
           if_limited(group->stored->function) == self->limited;
}

static bool add_consumer(const row_group *group)
{
    for (list_node *node = consumers.first; node; node = node->next) {
        if (takes(consumer_at(node), group))
            return true;
    }
    lease_quota *quota = leases_quota_of(group->executor, true);
    consumer *added = quota ? malloc(sizeof *added) : NULL;
    if (added) {
        *added = (consumer){.executor = group->executor,
                            .limited = if_limited(group->stored->function),
                            .quota = quota};
        list_append(&consumers, &added->node);
    }
    return added != NULL;
}

static void add_member(text_buffer *out, const char *start, const char *text)
{
    text_add(out, start);
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        text_printf(out, *at < ' ' || *at == '"' || *at == '\\' ? "\\u%04x" : "%c", *at);
}

static bool write_keys(consumer *self)
{
    text_buffer out = text_on_heap(PTRDIFF_MAX);
    text_add(&out, "[");
    for (const row_group *each = NULL; (each = groups_next(each));) {
        if (!takes(self, each))
            continue;
        add_member(&out, out.length > 1 ? ", {\"f\": \"" : "{\"f\": \"", each->function);
        add_member(&out, "\", \"s\": \"", each->signature);
        add_member(&out, "\", \"n\": \"", each->stored->name);
        text_add(&out, "\"}");
    }
    text_add(&out, "]");
    free(self->keys);
    self->keys = text_take(&out);
    return self->keys != NULL;
}

bool claims_update(void)
{
    bool is_done = true;
    for (const row_group *each = NULL; is_done && (each = groups_next(each));) {
        const async_abi_policies *policies =
            each->is_wanted ? each->stored->function->policies : NULL;
        needs_turns |= policies && (policies->serial_key || policies->unique_key);
        is_done = !each->is_wanted || add_consumer(each);
    }
    for (list_node *node = consumers.first; node && is_done; node = node->next)
        is_done = write_keys(consumer_at(node));
    return is_done;
}

bool claims_need_turns(void)
{
    return needs_turns;
}

/* ---- Claiming ---- */

/* A copy of a row, since nothing may run before its transaction has committed. */
typedef struct {
    list_node node;
    store_row row;
    const row_group *group;
    lease *lease;
    char arguments[]; /* then the context */
} claimed_row;

static claimed_row *row_at(list_node *node)
{
    return CONTAINER_OF(node, claimed_row, node);
}

static void copy_row(const store_row *row, void *context)
{
    consumer *self = context;
    const row_group *from = row->arguments && row->function && row->signature
                                ? groups_find(row->function, row->signature)
                                : NULL;
    size_t size = from ? strlen(row->arguments) + 1 : 0;
    size_t context_size = row->context ? strlen(row->context) + 1 : 0;
    claimed_row *copy = from ? malloc(sizeof *copy + size + context_size) : NULL;
    lease *prepared = copy ? lease_new(self->quota, self->claim.token, self->asked_at) : NULL;
    if (!prepared) {
        free(copy);
        self->has_lost_a_row = true;
        return;
    }
    *copy = (claimed_row){.row = *row, .group = from, .lease = prepared};
    copy->row.function = copy->row.signature = NULL;
    copy->row.arguments = memcpy(copy->arguments, row->arguments, size);
    if (row->context)
        copy->row.context = memcpy(copy->arguments + size, row->context, context_size);

    list later = {0}; /* they nearly always come in order */
    for (list_node *last;
         self->rows.first && row_at(last = self->rows.first->previous)->row.id > row->id;) {
        list_remove(&self->rows, last);
        list_prepend(&later, last);
    }
    for (list_node *node = &copy->node; node; node = list_take_first(&later))
        list_append(&self->rows, node);
}

void claims_expect_rows(void)
{
    for (list_node *node = consumers.first; node; node = node->next) {
        consumer_at(node)->has_backlog = consumer_at(node)->keys != NULL;
        consumer_at(node)->claim.after = 0;
    }
}

bool claims_have_backlog(void)
{
    list_node *node = consumers.first;
    while (node && !consumer_at(node)->has_backlog)
        node = node->next;
    return node != NULL;
}

store_claim *claims_prepare(int64_t asked_at, instant *again)
{
    store_claim *claims = NULL;
    for (list_node *node = consumers.first; node; node = node->next) {
        consumer *each = consumer_at(node);
        int room =
            each->has_backlog && each->limited ? limit_count_free(each->limited, again) : INT_MAX;
        each->has_backlog &= room > 0; /* until one of its calls ends, or `*again` */
        int places = each->has_backlog ? leases_reserve(each->quota, room) : 0;
        if (places == 0)
            continue;
        int64_t token = connection_new_token();
        if (!(each->spare = lease_new(each->quota, token, asked_at))) {
            room_unreserve(each->executor, places);
            continue;
        }
        claim_order order = room_concurrency(each->executor) > 1 ? ORDER_LOOSE
                            : reaper_doubts_predecessor()        ? ORDER_YIELDING
                                                                 : ORDER_STRICT;
        each->claim = (store_claim){claims, each->keys, places, token, each->claim.after,
                                    order,  copy_row,   each};
        each->asked_at = asked_at;
        each->has_lost_a_row = false;
        claims = &each->claim;
    }
    return claims;
}

void claims_finish(store_claim *claims, bool is_committed)
{
    for (; claims; claims = claims->next) {
        consumer *self = claims->context;
        bool is_whole = is_committed && !self->has_lost_a_row;
        int started = 0;
        for (list_node *node; (node = list_take_first(&self->rows));) {
            claimed_row *each = row_at(node);
            if (is_whole) {
                claims->after = each->row.id;
                lease_start(each->lease, each->group->stored, each->group->is_own, &each->row);
                started++;
            } else {
                free(each->lease);
            }
            free(each);
        }
        room_unreserve(self->executor, claims->limit - started);
        if (is_whole)
            free(self->spare);
        else
            lease_unclaim(self->spare);
        self->has_backlog = !is_whole || started == claims->limit;
    }
}

/* The parent's thread may have been holding rows, or changing the lists. */
void claims_reset(void)
{
    static const void *volatile inherited[2]; /* keeps them reachable, for leak checkers */
    if (consumers.first)
        inherited[inherited[0] != NULL] = consumers.first;
    consumers = (list){0};
}
