#include "os/simulation.h"

#include "os/tools.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

simulation_state simulation;

enum { ACTOR_RUNNING, ACTOR_WAITING, ACTOR_ENDED };

/* A thread that a step has started. */
typedef struct actor {
    struct actor *next;
    atomic_uint state;
    atomic_int id; /* or 0, until it has begun */
    void *(*run)(void *);
    void *argument;

    atomic_uint *word; /* what it waits for */
    unsigned expected;
    instant deadline;
} actor;

static actor *actors; /* the oldest first; only the test's thread uses the list */
static THREAD_LOCAL actor *own_actor;

static void set_state(actor *whose, unsigned state)
{
    tools_release(&actors);
    atomic_store(&whose->state, state);
    futex_wake(&whose->state, 1);
}

static unsigned state_of(actor *whose)
{
    unsigned state = atomic_load(&whose->state);
    tools_acquire(&actors);
    return state;
}

static instant real_millisecond_from_now(void)
{
    return clock_read(CLOCK_MONOTONIC) + MILLISECOND;
}

/* ---- Those threads ---- */

static void *act(void *self)
{
    own_actor = self;
    own_actor->id = gettid();
    return own_actor->run(own_actor->argument);
}

int simulation_start_thread(pthread_t *thread, const pthread_attr_t *attributes,
                            void *(*run)(void *), void *argument)
{
    actor *started = malloc(sizeof *started);
    if (!started)
        return ENOMEM;
    *started = (actor){.run = run, .argument = argument};
    int error = pthread_create(thread, attributes, act, started);
    if (error) {
        free(started);
        return error;
    }
    actor **end = &actors;
    while (*end)
        end = &(*end)->next;
    *end = started;
    return 0;
}

void simulation_end_thread(void)
{
    if (own_actor)
        set_state(own_actor, ACTOR_ENDED);
    own_actor = NULL;
}

bool simulation_started_this_thread(void)
{
    return own_actor != NULL;
}

bool simulation_wait(atomic_uint *word, unsigned expected, instant deadline)
{
    if (atomic_load(word) != expected)
        return true;
    if (deadline <= simulated_time.now)
        return false;
    if (own_actor) {
        own_actor->word = word;
        own_actor->expected = expected;
        own_actor->deadline = deadline;
        set_state(own_actor, ACTOR_WAITING);
        while (state_of(own_actor) == ACTOR_WAITING)
            futex_wait(&own_actor->state, ACTOR_WAITING, NEVER);
    } else if (!simulation.step(deadline)) { /* only a thread of the program's can end it */
        futex_wait(word, expected, real_millisecond_from_now());
    }
    return true;
}

/* ---- The test's thread ---- */

/* It may want a mutex that a waiting body holds, and then the others must go on without it. */
static bool is_blocked_on_a_lock(const actor *whose)
{
    char path[64], line[32] = "";
    snprintf(path, sizeof path, "/proc/self/task/%d/syscall", whose->id);
    FILE *file = fopen(path, "re");
    bool is_known = file && fgets(line, sizeof line, file);
    if (file)
        fclose(file);
    return is_known && strtol(line, NULL, 10) == SYS_futex;
}

/* Returns whether it has run meanwhile, and so may have unblocked another. */
static bool await_actor(actor *awaited)
{
    bool has_run = false;
    while (state_of(awaited) == ACTOR_RUNNING && !is_blocked_on_a_lock(awaited)) {
        futex_wait(&awaited->state, ACTOR_RUNNING, real_millisecond_from_now());
        has_run = true;
    }
    return has_run;
}

bool simulation_settle(void)
{
    for (bool has_any_run = true; has_any_run;) {
        has_any_run = false;
        for (actor **link = &actors, *each; (each = *link);) {
            has_any_run |= await_actor(each);
            if (state_of(each) == ACTOR_ENDED) {
                *link = each->next;
                free(each);
            } else {
                link = &each->next;
            }
        }
    }
    return actors != NULL;
}

bool simulation_resume_thread(instant *next)
{
    for (actor *each = actors; each; each = each->next) {
        if (state_of(each) != ACTOR_WAITING)
            continue;
        if (atomic_load(each->word) != each->expected || each->deadline <= simulated_time.now) {
            set_state(each, ACTOR_RUNNING);
            simulation_settle();
            return true;
        }
        *next = clock_earlier(*next, each->deadline);
    }
    return false;
}
