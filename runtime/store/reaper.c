#include "store/reaper.h"

#include "store/group_commit.h"
#include "store/lease.h"

enum { OUTAGE_MS = 1500 }; /* a poll that is later than this */

/* A process that has running rows. */
typedef struct {
    int64_t process;
    int64_t stamp; /* changes whenever it claims or renews */
    bool has_expired;
    int64_t lease_ms;
    owner_state state;
} store_owner;

typedef struct {
    list_node node;
    store_owner owner;
    instant unchanged_since; /* 0 if it has changed in this transaction */
    bool is_present;
    bool is_predecessor;
} sighting;

static struct {
    list sightings;
    bool has_looked;
    instant last_look, last_outage;
} reaper;

static sighting *sighting_at(list_node *node)
{
    return CONTAINER_OF(node, sighting, node);
}

static void note_owner(const char *const *columns, void *unused)
{
    (void)unused;
    const store_owner *owner = &(store_owner){column_number(columns[0]), column_number(columns[1]),
                                              column_number(columns[2]), column_number(columns[3]),
                                              (owner_state)column_number(columns[4])};
    list_node *node = reaper.sightings.first;
    while (node && sighting_at(node)->owner.process != owner->process)
        node = node->next;
    sighting *seen = node ? sighting_at(node) : calloc(1, sizeof *seen);
    if (!seen) /* until the next poll */
        return;
    if (!node) {
        list_append(&reaper.sightings, &seen->node);
        seen->is_predecessor = !reaper.has_looked && owner->state != OWNER_ALIVE;
    } else if (seen->owner.stamp != owner->stamp) {
        seen->unchanged_since = 0;
        seen->is_predecessor = false;
    }
    seen->owner = *owner;
    seen->is_present = true;
}

void reaper_read(store_connection *store)
{
    store_query(store, SQL_OWNERS, VALUES(NUMBER(connection_process())), note_owner, NULL);
}

/* An owner renews four times in a lease, and starts nothing after half of one without renewal. */
static bool is_time_up(const sighting *seen, instant now)
{
    instant length = seen->owner.lease_ms * MILLISECOND;
    instant silence = now - seen->unchanged_since;
    bool was_in_reach = reaper.last_outage == 0 || now - reaper.last_outage >= length / 2;
    return seen->owner.state == OWNER_DEAD || silence >= length ||
           (seen->owner.has_expired &&
            (silence >= length / 2 || (seen->owner.state == OWNER_DISCONNECTED && was_in_reach)));
}

/* This process has rows without a lease only if a commit went through after it had given up. */
static bool reap(const store_owner *owner)
{
    bool is_own = owner->process == connection_process();
    store_outcome *outcome = is_own && leases_exist() ? NULL : malloc(sizeof *outcome);
    if (!outcome)
        return false;
    bool has_died = !is_own && owner->state != OWNER_ALIVE;
    *outcome =
        (store_outcome){.statement = SQL_REAP,
                        .values = {NUMBER(owner->process), NUMBER(owner->stamp), NUMBER(has_died)},
                        .has_news = true};
    group_commit_add_outcome(outcome);
    return true;
}

bool reaper_review(bool is_committed)
{
    instant now = clock_since_boot();
    bool had_outage = !is_committed ||
                      (reaper.has_looked &&
                       now - reaper.last_look > (connection_poll_ms() + OUTAGE_MS) * MILLISECOND);
    if (had_outage)
        reaper.last_outage = now;
    if (is_committed) {
        reaper.has_looked = true;
        reaper.last_look = now;
    }
    bool has_reaped = false;
    for (list_node *node = reaper.sightings.first, *next; node; node = next) {
        next = node->next;
        sighting *seen = sighting_at(node);
        if (had_outage || seen->unchanged_since == 0)
            seen->unchanged_since = is_committed ? now : 0;
        bool is_reaped =
            is_committed && seen->is_present && is_time_up(seen, now) && reap(&seen->owner);
        has_reaped |= is_reaped;
        if (is_reaped || (is_committed && !seen->is_present)) {
            list_remove(&reaper.sightings, node);
            free(seen);
        } else {
            seen->is_present = false;
        }
    }
    return has_reaped;
}

bool reaper_doubts_predecessor(void)
{
    list_node *node = reaper.sightings.first;
    while (node && !sighting_at(node)->is_predecessor)
        node = node->next;
    return node || !reaper.has_looked;
}

void reaper_reset(void)
{
    static const void *volatile inherited; /* a parent's poller may have been changing the list */
    inherited = reaper.sightings.first ? reaper.sightings.first : inherited;
    reaper.sightings = (list){0};
    reaper.has_looked = false;
    reaper.last_outage = 0;
}
