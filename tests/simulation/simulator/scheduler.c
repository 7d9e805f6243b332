#include "scheduler.h"

#include "random.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NEVER INT64_MAX
#define SECOND (1000 * SIM_MS)
#define CLOCK_START (1000000 * SECOND) /* what the C library's clocks read at the start */
#define HANG_TIME (20 * SECOND)

enum { MOST_THREADS = 4096, HANG_STEPS = 1000000, STEP_NS = 50, YIELD_NS = 20000 };

/* Begins the definition that ld puts in place of the C library's. build.mk looks for these. */
#define STAND_IN(type, name, ...)                                                                  \
    type __real_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__)

typedef enum { READY, ASLEEP, STALLED, ENDED } thread_state;

typedef struct {
    thread_state state;
    const void *channel; /* what it sleeps on; NULL once it has been woken from there */
    int64_t until;
    int priority;
    int cpu;
    sem_t baton;
    pthread_t id;
    pid_t kernel_id;
    void *(*run)(void *);
    void *value; /* the argument, then the result */
    bool is_exiting;
} thread;

static thread threads[MOST_THREADS];
static int thread_count;
static _Thread_local thread *self;
static thread *last_ended; /* until the next holder of the baton has seen it leave */
static pthread_key_t exit_key;
static sem_t has_parked;

static struct {
    bool by_priority; /* as in PCT: the highest runs, and a preemption makes it the lowest */
    int quantum;      /* the most steps between preemptions */
    int stalls;       /* how many more preemptions may last long */
    int stall_odds;
    int clock_read_ns;
    int cpus;
    bool wakes_spuriously;
} strategy;

static uint64_t dice;
static int64_t now, idle_time, next_alarm = NEVER, last_progress;
static int steps_left, steps_without_progress, lowest_priority;
static bool is_frozen;
static void (*report_hang)(const char *how);
static void (*report_idle)(void);

/* ---- Choosing who runs ---- */

static bool is_waiting(const thread *t)
{
    return t->state == ASLEEP || t->state == STALLED;
}

static void wake_those_due(void)
{
    next_alarm = NEVER;
    for (thread *t = threads; t < threads + thread_count; t++) {
        if (is_waiting(t) && t->until <= now)
            t->state = READY;
        else if (is_waiting(t) && t->until < next_alarm)
            next_alarm = t->until;
    }
}

static void skip_to_next_alarm(void)
{
    if (next_alarm - last_progress > HANG_TIME)
        report_hang("all threads sleep");
    bool is_idle = true;
    for (const thread *t = threads; t < threads + thread_count; t++)
        is_idle &= t->state != STALLED;
    if (is_idle && next_alarm - now > SIM_MS) /* which no wait for a lock does: see os/lock.h */
        report_idle();
    idle_time += is_idle ? next_alarm - now : 0;
    now = next_alarm;
}

static thread *choose(void)
{
    for (;; skip_to_next_alarm()) {
        if (now >= next_alarm)
            wake_those_due();
        thread *chosen = NULL;
        int ready = 0;
        for (thread *t = threads; t < threads + thread_count; t++) {
            if (t->state != READY)
                continue;
            ready++;
            if (!chosen || (strategy.by_priority ? t->priority > chosen->priority : ONE_IN(ready)))
                chosen = t;
        }
        if (chosen)
            return chosen;
    }
}

int __real_pthread_join(pthread_t id, void **result);

static void await_baton(void)
{
    while (sem_wait(&self->baton) != 0)
        continue;
    /* A thread frees memory as it leaves, which must not race with our allocations. */
    if (last_ended)
        __real_pthread_join(last_ended->id, NULL);
    last_ended = NULL;
}

static void reschedule(void)
{
    thread *next = choose();
    if (next == self)
        return;
    int saved = errno;
    sem_post(&next->baton);
    await_baton();
    errno = saved;
}

/* Returns false if `until` came before a wake-up. */
static bool suspend(thread_state state, const void *channel, int64_t until)
{
    if (is_frozen)
        _exit(EXIT_FAILURE); /* the last report needs a thread that will never run */
    self->state = state;
    self->channel = channel;
    self->until = until;
    next_alarm = until < next_alarm ? until : next_alarm;
    reschedule();
    return !self->channel;
}

static int wake(const void *channel, int most)
{
    int woken = 0;
    int first = BELOW(thread_count);
    for (int i = 0; i < thread_count && woken < most; i++) {
        thread *t = &threads[(first + i) % thread_count];
        if (t->state == ASLEEP && t->channel == channel) {
            t->state = READY;
            t->channel = NULL;
            woken++;
        }
    }
    return woken;
}

static void preempt(void)
{
    steps_left = 1 + BELOW(strategy.quantum);
    self->priority = --lowest_priority;
    if (strategy.stalls > 0 && ONE_IN(strategy.stall_odds)) {
        strategy.stalls--;
        suspend(STALLED, NULL, now + ONE_OF(100, 1000, 3000, 20000) * SIM_MS / 1000);
    } else {
        reschedule();
    }
}

void sim_step(void)
{
    if (!self || is_frozen)
        return;
    now += STEP_NS;
    if (++steps_without_progress > HANG_STEPS)
        report_hang("threads spin");
    if (--steps_left <= 0)
        preempt();
}

/* A thread that has just become ready may well get ahead of the one that made it so. */
static void step_after_waking(void)
{
    if (!is_frozen && (strategy.by_priority || ONE_IN(4)))
        reschedule();
}

/* ---- Threads ---- */

/* Asks for a second round of destructors, so that the runtime's own have run with the baton. */
static void end_thread(void *unused)
{
    (void)unused;
    if (!self->is_exiting) {
        self->is_exiting = true;
        pthread_setspecific(exit_key, self);
        return;
    }
    self->state = ENDED;
    steps_without_progress = 0;
    wake(self, INT_MAX);
    thread *next = choose();
    last_ended = self;
    self = NULL;
    sem_post(&next->baton);
}

static void *begin_thread(void *own)
{
    self = own;
    self->kernel_id = gettid();
    pthread_setspecific(exit_key, self);
    sem_post(&has_parked);
    await_baton();
    self->value = self->run(self->value);
    return NULL;
}

/* Each has a stack of its own, never used again, so that no two have the same pthread_t. */
STAND_IN(int, pthread_create, pthread_t *id, const pthread_attr_t *wanted, void *(*run)(void *),
         void *argument)
{
    size_t size = 8 << 20;
    if (wanted)
        pthread_attr_getstacksize(wanted, &size);
    void *stack = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED || thread_count == MOST_THREADS)
        report_hang("threads multiply");

    thread *t = &threads[thread_count++];
    *t = (thread){.run = run, .value = argument, .cpu = BELOW(strategy.cpus)};
    t->priority = lowest_priority + BELOW(2 * thread_count) - 1;
    sem_init(&t->baton, 0, 0);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, size);
    if (__real_pthread_create(&t->id, &attributes, begin_thread, t) != 0)
        report_hang("threads multiply");
    pthread_attr_destroy(&attributes);
    sem_wait(&has_parked);
    *id = t->id;
    if (self)
        step_after_waking();
    return 0;
}

STAND_IN(int, pthread_join, pthread_t id, void **result)
{
    thread *t = threads;
    while (!pthread_equal(t->id, id))
        t++;
    if (t == self)
        return EDEADLK;
    while (t->state != ENDED)
        suspend(ASLEEP, t, NEVER);
    if (result)
        *result = t->value;
    return 0;
}

STAND_IN(int, pthread_detach, pthread_t id)
{
    (void)id;
    return 0;
}

STAND_IN(int, pthread_once, pthread_once_t *once, void (*run)(void))
{
    enum { FRESH, RUNNING, DONE };
    if (*once == FRESH) {
        *once = RUNNING;
        run();
        *once = DONE;
        if (self)
            wake(once, INT_MAX);
    }
    while (*once != DONE)
        suspend(ASLEEP, once, NEVER);
    return 0;
}

STAND_IN(int, sched_yield, void)
{
    now += YIELD_NS;
    steps_left = 0;
    sim_step();
    return 0;
}

STAND_IN(int, sched_getcpu, void)
{
    return self ? self->cpu : 0;
}

STAND_IN(int, sched_getaffinity, pid_t process, size_t size, cpu_set_t *set)
{
    if (!self)
        return __real_sched_getaffinity(process, size, set);
    memset(set, 0, size);
    for (size_t cpu = 0; cpu < (size_t)strategy.cpus; cpu++)
        CPU_SET_S(cpu, size, set);
    return 0;
}

STAND_IN(int, sched_setaffinity, pid_t process, size_t size, const cpu_set_t *set)
{
    return self ? 0 : __real_sched_setaffinity(process, size, set);
}

/* The test mode asks which system call a thread is in. The kernel's answer would depend on whether
 * that thread has yet begun to wait for its baton. */
STAND_IN(FILE *, fopen, const char *path, const char *mode)
{
    static const char tasks[] = "/proc/self/task/";
    if (strncmp(path, tasks, sizeof tasks - 1) != 0)
        return __real_fopen(path, mode);
    long kernel_id = strtol(path + sizeof tasks - 1, NULL, 10);
    bool is_blocked = false;
    for (const thread *t = threads; t < threads + thread_count; t++)
        is_blocked |= t->kernel_id == kernel_id && t->state == ASLEEP && t->channel;
    static _Thread_local char answer[16];
    snprintf(answer, sizeof answer, "%d", is_blocked ? SYS_futex : -1);
    return fmemopen(answer, strlen(answer), "r");
}

/* ---- Time and sleep ---- */

STAND_IN(int, clock_gettime, clockid_t which, struct timespec *time)
{
    (void)which;
    now += strategy.clock_read_ns; /* so that a spin with a time limit takes few steps */
    *time = (struct timespec){(CLOCK_START + now) / SECOND, now % SECOND};
    sim_step();
    return 0;
}

STAND_IN(int, nanosleep, const struct timespec *length, struct timespec *left)
{
    (void)left;
    suspend(ASLEEP, NULL, now + length->tv_sec * SECOND + length->tv_nsec);
    return 0;
}

static long sleep_on_word(const unsigned *word, unsigned expected, int64_t until)
{
    if (*word != expected)
        errno = EAGAIN;
    else if ((strategy.wakes_spuriously && ONE_IN(16)) || suspend(ASLEEP, word, until))
        return 0;
    else
        errno = ETIMEDOUT;
    return -1;
}

STAND_IN(long, syscall, long number, ...)
{
    enum { WAKE = 1, WAIT_BITSET = 9, PRIVATE = 128 };
    va_list arguments;
    va_start(arguments, number);
    const unsigned *word = va_arg(arguments, const unsigned *);
    int operation = va_arg(arguments, int) & ~PRIVATE;
    unsigned value = va_arg(arguments, unsigned);
    const long *limit = operation == WAIT_BITSET ? va_arg(arguments, const long *) : NULL;
    va_end(arguments);
    if (number != SYS_futex || (operation != WAKE && operation != WAIT_BITSET)) {
        fprintf(stderr, "the scheduler has no stand-in for system call %ld\n", number);
        abort();
    }

    sim_step();
    if (operation == WAIT_BITSET)
        return sleep_on_word(word, value,
                             limit ? limit[0] * SECOND + limit[1] - CLOCK_START : NEVER);
    int woken = self ? wake(word, (int)value) : 0;
    if (woken > 0)
        step_after_waking();
    return woken;
}

void sim_sleep(int ms)
{
    suspend(ASLEEP, NULL, now + ms * SIM_MS);
}

void sim_settle(int ms)
{
    for (int64_t until = idle_time + ms * SIM_MS; idle_time < until;)
        sim_sleep(ms);
}

/* ---- Descriptors ---- */

static const char pollers;

void sim_poll(int descriptor, const bool *stop)
{
    sim_step();
    while (!*stop && poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, 0) == 0)
        suspend(ASLEEP, &pollers, NEVER);
}

void sim_wake_pollers(void)
{
    if (wake(&pollers, INT_MAX) > 0)
        step_after_waking();
}

STAND_IN(int, eventfd_write, int descriptor, eventfd_t value)
{
    int result = __real_eventfd_write(descriptor, value);
    sim_wake_pollers();
    return result;
}

/* ---- The run ---- */

void sim_run(uint64_t seed, void *(*first)(void *), void (*on_hang)(const char *how),
             void (*on_idle)(void))
{
    dice = ~seed;
    strategy.by_priority = ONE_IN(2);
    strategy.quantum = ONE_OF(4, 16, 64, 256, 2048);
    strategy.stalls = ONE_OF(0, 0, 3, 30);
    strategy.stall_odds = 1 + ONE_OF(200, 2000) / strategy.quantum;
    strategy.clock_read_ns = ONE_OF(3000, 10000, 30000);
    strategy.cpus = ONE_OF(1, 2, 8, 64);
    strategy.wakes_spuriously = ONE_IN(4);
    report_hang = on_hang;
    report_idle = on_idle;

    sem_init(&has_parked, 0, 0);
    pthread_key_create(&exit_key, end_thread);
    pthread_t id;
    __wrap_pthread_create(&id, NULL, first, NULL);
    sem_post(&threads[0].baton);
    for (;;)
        pause();
}

void sim_progress(void)
{
    last_progress = now;
    steps_without_progress = 0;
}

void sim_freeze(void)
{
    is_frozen = true;
}

int64_t sim_now(void)
{
    return now;
}

int64_t sim_idle_time(void)
{
    return idle_time;
}

int sim_thread_number(void)
{
    return (int)(self - threads);
}

void sim_print_threads(void)
{
    for (const thread *t = threads; t < threads + thread_count; t++) {
        char name[16] = "";
        if (t->state == ENDED)
            continue;
        pthread_getname_np(t->id, name, sizeof name);
        printf("  t%-3d %-16s %s\n", (int)(t - threads), name,
               t->state != ASLEEP  ? "can run"
               : t->until == NEVER ? "sleeps"
                                   : "sleeps with a time limit");
    }
}
