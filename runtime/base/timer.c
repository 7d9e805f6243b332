#include "base/timer.h"

#include "os/lock.h"
#include "os/thread.h"

enum { TIMER_STACK = 1 << 20, TAILS = 16 };

static struct {
    lock ringing; /* the thread has it from before it takes an alarm until that has rung */
    lock lock;
    timer_alarm *earliest;
    timer_alarm *tails[TAILS]; /* alarms that are set, or NULL: see insert() */
    uint64_t next_order;
    instant sleeps_until; /* or 0, while the thread is bound to look at the heap */
    bool running;
    pthread_t thread;
    atomic_uint changes; /* the thread sleeps on this */
} timer;

/* ---- The heap. `previous` is the left sibling, or the parent of a first child. ---- */

static timer_alarm *meld(timer_alarm *a, timer_alarm *b)
{
    if (!a || !b)
        return a ? a : b;
    bool a_first = a->due != b->due ? a->due < b->due : a->order < b->order;
    timer_alarm *parent = a_first ? a : b;
    timer_alarm *child = a_first ? b : a;
    child->previous = parent;
    child->next = parent->child;
    if (child->next)
        child->next->previous = child;
    parent->child = child;
    return parent;
}

static timer_alarm *meld_siblings(timer_alarm *first)
{
    timer_alarm *pairs = NULL;
    while (first) {
        timer_alarm *second = first->next;
        timer_alarm *rest = second ? second->next : NULL;
        timer_alarm *pair = meld(first, second);
        pair->next = pairs;
        pairs = pair;
        first = rest;
    }
    timer_alarm *root = NULL;
    while (pairs) {
        timer_alarm *rest = pairs->next;
        root = meld(root, pairs);
        pairs = rest;
    }
    return root;
}

/* Alarms with the same delay come in order. Each as the child of the one before, they form a list,
 * from which the first is taken with no search through memory that has gone cold. */
static void insert(timer_alarm *alarm)
{
    size_t best = alarm->order % TAILS;
    timer_alarm *parent = NULL;
    for (size_t i = 0; i < TAILS; i++) {
        timer_alarm *tail = timer.tails[i];
        if (tail && tail->due <= alarm->due && (!parent || tail->due > parent->due))
            parent = timer.tails[best = i];
        else if (!tail && !parent)
            best = i;
    }
    timer.tails[best] = alarm;
    alarm->tail = (uint8_t)best;
    if (parent)
        meld(parent, alarm);
    else
        timer.earliest = meld(timer.earliest, alarm);
}

static void unset(timer_alarm *alarm)
{
    if (timer.tails[alarm->tail] == alarm)
        timer.tails[alarm->tail] = NULL;
    if (alarm == timer.earliest) {
        timer.earliest = NULL;
    } else {
        timer_alarm *before = alarm->previous;
        *(before->child == alarm ? &before->child : &before->next) = alarm->next;
        if (alarm->next)
            alarm->next->previous = before;
    }
    timer.earliest = meld(timer.earliest, meld_siblings(alarm->child));
    alarm->is_set = false;
    if (timer.earliest)
        prefetch_to_write(timer.earliest->child);
}

/* ---- The thread ---- */

static bool is_timer_thread(void)
{
    return timer.running && pthread_equal(timer.thread, pthread_self());
}

static THREAD_LOCAL bool rings_alarms;

static void *run_timer(void *unused)
{
    thread_begin("async-timer");
    rings_alarms = true;
    lock_acquire(&timer.ringing);
    lock_acquire(&timer.lock);
    for (instant now = 0; is_timer_thread();) {
        timer.sleeps_until = 0;
        timer_alarm *alarm = timer.earliest;
        instant due = alarm ? alarm->due : NEVER;
        if (alarm && (due <= now || due <= (now = clock_now()))) {
            unset(alarm);
            lock_release(&timer.lock);
            alarm->ring(alarm);
            lock_release(&timer.ringing);
        } else {
            timer.sleeps_until = due;
            unsigned seen = atomic_load(&timer.changes);
            lock_release(&timer.lock);
            lock_release(&timer.ringing);
            futex_wait(&timer.changes, seen, due);
        }
        lock_acquire(&timer.ringing);
        lock_acquire(&timer.lock);
    }
    lock_release(&timer.lock);
    lock_release(&timer.ringing);
    thread_end();
    return unused;
}

static void wake_thread(void)
{
    atomic_fetch_add(&timer.changes, 1);
    futex_wake(&timer.changes, __INT_MAX__);
}

bool timer_set(timer_alarm *alarm, instant due)
{
    lock_acquire(&timer.lock);
    if (!timer.running && !is_simulated())
        timer.running = thread_start(&timer.thread, TIMER_STACK, run_timer, NULL) == 0;
    /* An alarm that sets itself again as the timer stops has nobody to tell. It awaits the next. */
    bool running = timer.running || is_simulated() || rings_alarms;
    if (running) {
        alarm->due = due;
        alarm->order = timer.next_order++;
        alarm->is_set = true;
        alarm->child = NULL;
        insert(alarm);
    }
    /* It may sleep until one that has been cancelled, as most timeouts are, and that will do. */
    bool must_wake = timer.running && due < timer.sleeps_until;
    if (must_wake)
        timer.sleeps_until = 0;
    lock_release(&timer.lock);
    if (must_wake)
        wake_thread();
    return running;
}

bool timer_cancel(timer_alarm *alarm)
{
    lock_acquire(&timer.lock);
    bool was_set = alarm->is_set;
    if (was_set)
        unset(alarm);
    lock_release(&timer.lock);
    return was_set;
}

void timer_catch_up(void)
{
    lock_acquire(&timer.ringing);
    lock_release(&timer.ringing);
}

instant timer_ring_if_due(void)
{
    lock_acquire(&timer.lock);
    timer_alarm *alarm = timer.earliest;
    instant due = alarm ? alarm->due : NEVER;
    bool rings = alarm && due <= clock_now();
    if (rings)
        unset(alarm);
    lock_release(&timer.lock);
    if (rings)
        alarm->ring(alarm);
    return due;
}

void timer_stop_if_idle(void)
{
    lock_acquire(&timer.lock);
    bool stopping = timer.running && !timer.earliest;
    pthread_t thread = timer.thread;
    if (stopping)
        timer.running = false;
    lock_release(&timer.lock);
    if (stopping) {
        wake_thread();
        pthread_join(thread, NULL);
    }
}

void timer_fork(fork_stage stage)
{
    lock_fork(&timer.lock, stage);
    if (stage == FORK_CHILD) {
        timer.running = false;
        timer.ringing = (lock){0};
        while (timer.earliest)
            unset(timer.earliest);
    }
}
