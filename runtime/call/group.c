#include "call/group.h"

#include "call/roster.h"
#include "call/wait.h"
#include "executor/cancel.h"
#include "executor/run.h"
#include "future/body.h"

enum { DEFAULT_WINDOW = 1024, SHARDS = 16, MOST_WATCHED = 256, QUEUED_WATCHED = 32 };

typedef struct {
    roster roster;
    char padding[CACHE_LINE];
} shard;

struct async_group {
    supervisor supervisor;
    async_group_options options;
    const char *loop;
    const void *origin;
    const void *thread; /* the owner's */
    list_node node;     /* among the listed ones */
    bool is_listed;

    atomic_bool is_cancelled, has_stored;
    atomic_int visitors;                /* those who cancel it, and 1 until it has ended */
    _Atomic async_status stopped;       /* why, or ASYNC_OK */
    _Atomic async_status first_failure; /* in time */

    /* The owner's. */
    bool is_collecting;
    bool has_heeded_interrupt;
    async_status first_collected; /* the first failure that `each` has been given */

    roster own;
    _Atomic(shard *) shards; /* for what others add; NULL until they do */
};

/* What async_group_begin() returns when there is no memory. */
static async_group without_memory;

static THREAD_LOCAL int open_groups;

bool groups_are_open_here(void)
{
    return open_groups > 0;
}

static bool has_one_roster(const async_group *group)
{
    return group->options.window > 0;
}

/* ---- The list for dumps ---- */

static struct {
    _Alignas(CACHE_LINE) lock lock;
    list groups;
} stripes[13];

static void set_listed(async_group *group, bool is_listed)
{
    size_t stripe = (uintptr_t)group % LENGTH_OF(stripes);
    lock_acquire(&stripes[stripe].lock);
    if (is_listed)
        list_append(&stripes[stripe].groups, &group->node);
    else if (list_is_linked(&group->node))
        list_remove(&stripes[stripe].groups, &group->node);
    lock_release(&stripes[stripe].lock);
    group->is_listed = is_listed;
}

void groups_visit(void (*visit)(const group_summary *group, void *context), void *context)
{
    for (size_t i = 0; i < LENGTH_OF(stripes); i++) {
        lock_acquire(&stripes[i].lock);
        for (EACH(async_group, each, stripes[i].groups, node)) {
            lock_acquire(&each->own.lock);
            group_summary summary = {each->loop, each->origin, roster_count(&each->own),
                                     each->stopped};
            lock_release(&each->own.lock);
            visit(&summary, context);
        }
        lock_release(&stripes[i].lock);
    }
}

void groups_fork(fork_stage stage)
{
    for (size_t i = 0; i < LENGTH_OF(stripes); i++) {
        lock_fork(&stripes[i].lock, stage);
        while (stage == FORK_CHILD && list_take_first(&stripes[i].groups))
            continue;
    }
}

/* ---- Memory ---- */

static ALWAYS_INLINE void *allocate(size_t size)
{
    record_class size_class = record_class_for(&size);
    return record_allocate(size_class, size);
}

static ALWAYS_INLINE void deallocate(void *record, size_t size)
{
    record_free(record, record_class_for(&size));
}

static shard *shards_of(async_group *group)
{
    shard *shards = atomic_load(&group->shards);
    tools_acquire(&group->shards);
    return shards;
}

static size_t own_shard(void)
{
    static atomic_uint threads;
    static THREAD_LOCAL unsigned number;
    if (unlikely(number == 0))
        number = ++threads;
    return number % SHARDS;
}

/* Returns NULL for lack of memory. */
static roster *roster_for_this_thread(async_group *group)
{
    shard *shards = shards_of(group);
    if (unlikely(!shards) && (shards = allocate(SHARDS * sizeof *shards))) {
        memset(shards, 0, SHARDS * sizeof *shards);
        tools_release(&group->shards);
        if (!atomic_compare_exchange_strong(&group->shards, &(shard *){NULL}, shards)) {
            deallocate(shards, SHARDS * sizeof *shards);
            shards = shards_of(group);
        }
    }
    return shards ? &shards[own_shard()].roster : NULL;
}

static void leave(async_group *group)
{
    tools_release(group);
    if (unlikely(group->visitors > 1) && --group->visitors > 0)
        return;
    tools_acquire(group);
    shard *shards = shards_of(group);
    if (shards)
        deallocate(shards, SHARDS * sizeof *shards);
    deallocate(group, sizeof *group);
}

/* ---- Stopping ---- */

/* Returns whether it was the first. */
static bool note_first(_Atomic async_status *first, async_status status)
{
    return atomic_compare_exchange_strong(first, &(async_status){ASYNC_OK}, status);
}

/* An adder appends and then reads `stopped`, so one of us cancels its member. */
static void cancel_members(async_group *group, const async_future *oldest)
{
    roster_cancel(&group->own, oldest);
    shard *shards = shards_of(group);
    for (size_t i = 0; shards && i < SHARDS; i++)
        roster_cancel(&shards[i].roster, NULL);
}

static void cancel(async_group *group, async_status why)
{
    note_first(&group->first_failure, why);
    note_first(&group->stopped, why);
    if (!atomic_exchange(&group->is_cancelled, true))
        cancel_members(group, NULL);
}

void async_group_cancel(async_group *group)
{
    if (group == &without_memory)
        return;
    group->visitors++; /* its members may all end, and so let the owner go on, before we return */
    cancel(group, ASYNC_CANCELLED);
    leave(group);
}

static void on_failure(supervisor *self, async_future *member, const failure *outcome)
{
    async_group *group = CONTAINER_OF(self, async_group, supervisor);
    async_status status = outcome->error.status;
    if (status == ASYNC_STORED) {
        group->has_stored = true;
        return;
    }
    if (status == ASYNC_CANCELLED && group->stopped != ASYNC_OK)
        return;
    note_first(&group->first_failure, status);
    if (group->options.keep_going)
        return;
    /* With `each`, an earlier member may fail later, and then stops more. */
    if (note_first(&group->stopped, status) || group->options.each)
        cancel_members(group, group->options.each ? member : NULL);
}

static void on_interrupt(supervisor *self)
{
    cancel(CONTAINER_OF(self, async_group, supervisor), ASYNC_CANCELLED);
}

static inline void heed_interrupt(async_group *group)
{
    if (unlikely(scope_may_be_interrupted()) && async_interrupted()) {
        group->has_heeded_interrupt = true;
        cancel(group, ASYNC_CANCELLED);
    }
}

/* ---- The owner's waits ---- */

void group_set_awaited(async_group *group)
{
    if (current_scope)
        current_scope->awaited = group && group != &without_memory ? &group->supervisor : NULL;
}

/* Returns whether this thread has run it. */
static inline bool try_to_run(async_group *group, async_future *member)
{
    heed_interrupt(group);
    if (future_is_inherited(member))
        return false;
    group_set_awaited(group);
    bool is_taken =
        group->loop ? call_take_queued(member) : thread_is_in_task() && wait_run_if_queued(member);
    if (is_taken && group->loop)
        call_run_here(member);
    group_set_awaited(NULL);
    return is_taken;
}

/* Runs one of the queued members, since the owner needs them all. */
static bool run_any_member(async_group *group)
{
    roster *own = &group->own;
    while (group->loop || thread_is_in_task()) {
        lock_acquire(&own->lock);
        size_t next = own->untried > own->members.first ? own->untried : own->members.first;
        async_future *member = next < own->members.end ? own->members.slots[next++] : NULL;
        own->untried = next;
        async_retain(member);
        lock_release(&own->lock);
        bool has_run = member && try_to_run(group, member);
        async_release(member);
        if (!member || has_run)
            return has_run;
    }
    return false;
}

/* As a deadline would, so that the circle of waits that it is in comes to an end. */
RARE static void give_up_on(async_group *group, async_future *cancelled)
{
    agenda later;
    agenda_begin(&later);
    future_settle(cancelled, NULL, &later);
    agenda_end(&later);
    future_unmark(cancelled, FUTURE_HAS_DEADLINE); /* so that it counts as ended */
    atomic_compare_exchange_strong(&cancelled->supervisor, &(supervisor *){&group->supervisor},
                                   NULL);
}

/* Returns false if it never can end, not even when it is cancelled. */
__attribute__((noinline)) static bool await_slowly(async_group *group, async_future *member)
{
    for (bool was_in_circle = false;;) {
        group_set_awaited(group);
        async_status waited = wait_for_member(member, !group->has_heeded_interrupt);
        group_set_awaited(NULL);
        if (waited == ASYNC_OK || (waited == ASYNC_INVALID && was_in_circle))
            return waited == ASYNC_OK;
        was_in_circle |= waited == ASYNC_INVALID;
        group->has_heeded_interrupt |= waited == ASYNC_INTERRUPTED;
        cancel(group, waited == ASYNC_INVALID ? waited : ASYNC_CANCELLED);
    }
}

static inline void await_member(async_group *group, async_future *member)
{
    if (unlikely(!member_has_ended(member)) && !await_slowly(group, member))
        give_up_on(group, member);
    /* It tells only one group of its failure, and none after a fork. */
    const failure *outcome = future_failure(member);
    if (unlikely(outcome) && outcome->error.status != ASYNC_STORED)
        note_first(&group->first_failure, outcome->error.status);
}

/* Those far back in a queue are not likely to end first. */
static void await_any_member(async_group *group)
{
    async_future *oldest[MOST_WATCHED];
    roster *own = &group->own;
    lock_acquire(&own->lock);
    size_t count = 0;
    for (size_t queued = 0;
         count < roster_count(own) && count < MOST_WATCHED && queued < QUEUED_WATCHED; count++) {
        oldest[count] = async_retain(own->members.slots[own->members.first + count]);
        queued += member_awaits_turn(oldest[count]);
    }
    lock_release(&own->lock);
    if (count == 0) /* a member that was adding has swept them away */
        return;
    async_future *any = async_any(oldest, count);
    await_slowly(group, any);
    /* The winner's body may still run. There is none in a circle, or without memory. */
    async_future *winner = future_get_inner(any);
    await_member(group, winner ? winner : oldest[0]);
    async_release(winner);
    future_mark(any, FUTURE_OBSERVED);
    async_release(any);
    while (count > 0)
        async_release(oldest[--count]);
}

/* ---- Collecting ---- */

/* What `each` gets for a member that the plain loop would not have come to. */
static async_future *skipped_member(void)
{
    static failure skipped = {.error = {ASYNC_CANCELLED, 0, "its group has stopped", "", "", ""},
                              .expected = true,
                              .references = SIZE_MAX / 2};
    static async_future shared = {.flags = FUTURE_BORN_DONE | FUTURE_FAILED,
                                  .phase = PHASE_ENDED,
                                  .role = ROLE_VALUE,
                                  .failure = &skipped};
    return &shared;
}

static void deliver(async_group *group, async_future *member)
{
    const async_group_options *options = &group->options;
    const failure *outcome = future_failure(member);
    bool follows_failure = group->first_collected != ASYNC_OK && !options->keep_going;
    bool is_skipped = group->is_cancelled || follows_failure;
    if (!is_skipped && outcome && outcome->error.status != ASYNC_STORED &&
        group->first_collected == ASYNC_OK)
        group->first_collected = outcome->error.status;
    if (options->each)
        options->each(is_skipped ? skipped_member() : member, options->context);
    /* The plain loop would not have met the first, and a helper that is refused has no work. */
    if ((follows_failure && options->each) || group->loop)
        future_mark(member, FUTURE_OBSERVED);
    if (options->each || group->loop)
        async_release(member);
    else
        member_forget(member);
}

/* Collects the members that have ended, in order, and waits until no more than `most` are left. */
static void collect(async_group *group, size_t most)
{
    roster *own = &group->own;
    bool is_in_order = group->options.each || most == 0;
    group->is_collecting = true;
    for (;;) {
        lock_acquire(&own->lock);
        bool is_full = roster_count(own) > most;
        async_future *ended =
            roster_take_ended(own, is_full && !is_in_order, group->stopped != ASYNC_OK);
        async_future *oldest =
            is_full && !ended ? async_retain(own->members.slots[own->members.first]) : NULL;
        lock_release(&own->lock);
        if (ended) {
            deliver(group, ended);
            continue;
        }
        if (!oldest)
            break;
        if (!run_any_member(group)) {
            if (is_in_order)
                await_member(group, oldest);
            else
                await_any_member(group);
        }
        async_release(oldest);
    }
    group->is_collecting = false;
}

/* ---- Beginning and adding ---- */

static async_group *begin(const async_group_options *options, const char *loop, const void *origin)
{
    async_group *group = allocate(sizeof *group);
    if (unlikely(!group)) {
        report_no_memory(loop ? loop : "async_group_begin");
        return &without_memory;
    }
    open_groups++;
    /* Member by member, since clearing the whole takes as long as the rest of a small group. */
    group->supervisor = (supervisor){on_failure, on_interrupt, current_scope};
    group->options = options ? *options : (async_group_options){0};
    if (group->options.each && group->options.window == 0)
        group->options.window = DEFAULT_WINDOW;
    group->loop = loop;
    group->origin = origin;
    group->thread = &current_scope;
    group->node = (list_node){0};
    group->is_listed = group->is_collecting = group->has_heeded_interrupt = false;
    group->first_collected = ASYNC_OK;
    atomic_init(&group->is_cancelled, false);
    atomic_init(&group->has_stored, false);
    atomic_init(&group->visitors, 1);
    atomic_init(&group->stopped, ASYNC_OK);
    atomic_init(&group->first_failure, ASYNC_OK);
    memset(&group->own, 0, offsetof(roster, first_slots));
    atomic_init(&group->shards, NULL);

    async_future *call = current_scope ? current_scope->call : NULL;
    if (call && call->supervisor)
        return group;
    if (!current_scope || !current_scope->is_part)
        set_listed(group, true);
    if (call && !call->has_policy && HINT(call->grouping) == NOT_GROUPED) {
        call->grouping = OWNS_GROUP;
        if (future_flags(call) & FUTURE_HAS_HELPER)
            watch_nudge(call);
    }
    return group;
}

async_group *async_group_begin(const async_group_options *options)
{
    return begin(options, NULL, ASYNC_ABI_ORIGIN);
}

async_group *group_begin_for_loop(const char *loop, const void *origin)
{
    return begin(&(async_group_options){.window = SIZE_MAX, .keep_going = true}, loop, origin);
}

/* For a member that there is no memory to keep. It may use its caller's locals. */
RARE static async_status refuse(async_future *member)
{
    member_stop(member);
    wait_for_member(member, false);
    async_release(member);
    return ASYNC_NO_MEMORY;
}

/* The member settles and then reads `supervisor`, and this does the reverse. Returns a reference to
 * it if the group may miss its failure, or it the group's stop. Needs the lock of its roster. */
static inline async_future *supervise(async_group *group, async_future *member, bool is_owners)
{
    if (!(future_flags(member) & FUTURE_SETTLED)) {
        tools_release(member);
        atomic_compare_exchange_strong(&member->supervisor, &(supervisor *){NULL},
                                       &group->supervisor);
        if (is_owners && HINT(member->maker) == current_body.id) {
            SET_HINT(member->maker, current_body.family);
            SET_HINT(member->grouping, GROUPED_BY_MAKER);
        }
    }
    unsigned long flags = future_flags(member);
    bool has_succeeded = (flags & (FUTURE_DONE | FUTURE_FAILED)) == FUTURE_DONE;
    bool needs_care = flags & FUTURE_SETTLED ? !has_succeeded : group->stopped != ASYNC_OK;
    return unlikely(needs_care) ? async_retain(member) : NULL;
}

RARE static void catch_up_with(async_group *group, async_future *member)
{
    if (group->stopped != ASYNC_OK)
        member_stop(member);
    else if (wait_for_outcome(member) == ASYNC_OK && future_failure(member))
        on_failure(&group->supervisor, member, future_failure(member));
    async_release(member);
}

/* Returns false for lack of memory. */
static inline bool enrol(async_group *group, async_future *member, bool is_owners)
{
    roster *home = is_owners || has_one_roster(group) ? &group->own : roster_for_this_thread(group);
    if (unlikely(!home))
        return false;
    member_array left = {0};
    lock_acquire(&home->lock);
    bool is_added = roster_append(home, member, !group->options.each && !group->loop, &left);
    async_future *late = is_added ? supervise(group, member, is_owners) : NULL;
    lock_release(&home->lock);
    if (unlikely(late))
        catch_up_with(group, late);
    if (unlikely(left.slots))
        roster_dispose(&left);
    return is_added;
}

async_status async_group_add(async_group *group, async_future *member)
{
    if (unlikely(group == &without_memory))
        return member ? refuse(member) : ASYNC_NO_MEMORY;
    bool is_owners = group->thread == &current_scope && group->supervisor.owner == current_scope;
    if (is_owners)
        heed_interrupt(group);
    if (member && unlikely(!enrol(group, member, is_owners))) {
        report_no_memory("async_group_add");
        cancel(group, ASYNC_NO_MEMORY);
        refuse(member);
    }
    if (is_owners && has_one_roster(group) && !group->is_collecting && !group->loop)
        collect(group, group->options.window);
    return group->stopped;
}

/* ---- Ending ---- */

/* Nobody else changes this roster. The last member is likely to end last, so the owner sleeps once.
 */
static inline void await_own_members(async_group *group)
{
    const member_array *members = &group->own.members;
    for (size_t i = members->first; i < members->end; i++)
        try_to_run(group, members->slots[i]);
    for (size_t i = members->end; i-- > members->first;)
        await_member(group, members->slots[i]);
}

/* A member may add to a roster that has been looked at, and then be swept from one that has not. */
static bool are_all_empty(shard *shards)
{
    size_t members = 0;
    for (size_t i = 0; i < SHARDS; i++) {
        lock_acquire(&shards[i].roster.lock);
        members += roster_count(&shards[i].roster);
    }
    for (size_t i = 0; i < SHARDS; i++)
        lock_release(&shards[i].roster.lock);
    return members == 0;
}

static void clear(roster *ended)
{
    lock_acquire(&ended->lock);
    member_array left = ended->members;
    ended->members = (member_array){0};
    lock_release(&ended->lock);
    roster_dispose(&left);
}

/* The owner goes depth first in what it has added itself. Of the rest, the oldest lead to the most.
 */
static void await_added_members(async_group *group, shard *shards)
{
    size_t own = own_shard();
    for (bool has_members = true; has_members;) {
        async_future *member = NULL;
        for (size_t i = 0; i < SHARDS && !member; i++)
            member = roster_find_pending(&shards[(own + i) % SHARDS].roster,
                                         i == 0 && thread_is_in_task());
        if (member && !try_to_run(group, member))
            await_member(group, member);
        has_members = member || !are_all_empty(shards);
        async_release(member);
    }
    for (size_t i = 0; i < SHARDS; i++)
        clear(&shards[i].roster);
}

async_status async_group_end(async_group *group)
{
    if (unlikely(group == &without_memory))
        return ASYNC_NO_MEMORY;
    if (has_one_roster(group))
        collect(group, 0);
    else
        await_own_members(group);
    heed_interrupt(group);
    shard *shards = shards_of(group);
    if (unlikely(shards))
        await_added_members(group, shards);
    if (unlikely(group->is_listed))
        set_listed(group, false);
    /* With its members ended, only one who is still cancelling it may be looking at them. */
    if (unlikely(group->visitors > 1))
        clear(&group->own);
    else
        roster_dispose(&group->own.members);

    async_status status = group->options.each && group->first_collected != ASYNC_OK
                              ? group->first_collected
                              : group->first_failure;
    if (status == ASYNC_OK && group->has_stored)
        status = ASYNC_STORED;
    leave(group);
    open_groups--;
    return status;
}
