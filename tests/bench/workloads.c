/* PEER WORKLOAD [WORKERS]: runs one workload, and prints each measure's name and value. */
#include "bench/loops.h"
#include "bench/measure.h"
#include "bench/peer.h"
#include "bench/round.h"

#include <glob.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { BURST = 200000, PRODUCERS = 4, FAN = 1000, TRIPS = 500, CHORES = 5000, SPARSE_CALLS = 300 };

#define CHORE_NS 20000.0

static const char text[TEXT_SIZE] = "thirty-one characters of text.!";
static int workers = 2;

/* ---- Throughput ---- */

static int tiny(int number, const char *copy)
{
    (void)number;
    expect(copy[TEXT_SIZE - 2] == '!', "the text arrives");
    return count_down();
}

static void *post_share(void *calls)
{
    for (int i = 0; i < *(const int *)calls; i++)
        peer_post(tiny, i, text);
    peer_flush();
    return NULL;
}

static void fire(void)
{
    begin_round(BURST);
    post_share(&(int){BURST});
    await_round();
}

static void fire_from_four(void)
{
    int share = BURST / PRODUCERS;
    pthread_t producers[PRODUCERS];
    begin_round(BURST);
    for (int i = 0; i < PRODUCERS; i++)
        pthread_create(&producers[i], NULL, post_share, &share);
    for (int i = 0; i < PRODUCERS; i++)
        pthread_join(producers[i], NULL);
    await_round();
}

static int echo(int number, const char *copy)
{
    return number + copy[0];
}

static void round_trips(void)
{
    for (int i = 0; i < TRIPS; i++)
        expect(peer_get(peer_call(echo, i, text)) == i + text[0], "the result comes back");
}

static void fan_out(void)
{
    static void *handles[FAN];
    for (int i = 0; i < FAN; i++)
        handles[i] = peer_call(echo, i, text);
    for (int i = 0; i < FAN; i++)
        expect(peer_get(handles[i]) == i + text[0], "the results come back");
}

/* ---- Tasks of 20 microseconds. They count steps, so waiting for a CPU is no progress. ---- */

static int steps_per_chore;

__attribute__((noinline)) static void take_steps(int steps)
{
    uint64_t state = 1;
    while (steps-- > 0) {
        state = state * 0x9E3779B97F4A7C15 + 1;
        __asm__ volatile("" : "+r"(state));
    }
}

static int chore(int steps, const char *copy)
{
    (void)copy;
    take_steps(steps);
    return count_down();
}

static void post_chores(void)
{
    begin_round(CHORES);
    for (int i = 0; i < CHORES; i++)
        peer_post(chore, steps_per_chore, text);
    peer_flush();
    await_round();
}

static void measure_chores(void)
{
    enum { STEPS = 200000 };
    double times[101];
    for (size_t i = 0; i < 101; i++) {
        double start = now();
        take_steps(STEPS);
        times[i] = now() - start;
    }
    steps_per_chore = (int)(STEPS * CHORE_NS / median(times, 101));
    printf("work %.1f\n", 100 * CHORE_NS / workers / time_per_call(post_chores, CHORES));
}

/* ---- Calls that make calls ---- */

enum { KEYS = 2000000, TREE_DEPTH = 12, TREE_CALLS = 797161, MOST_THREADS = 256 };

static void measure_recursion(const char *name, long (*compute)(void), long expected)
{
    double times[9];
    for (size_t i = 0; i < 9; i++) {
        double start = now();
        expect(compute() == expected, "the sum is right");
        times[i] = now() - start;
    }
    printf("%s %.2f\n", name, median(times, 9) / 1e6);
}

static long fibonacci_of_30(void)
{
    return peer_fibonacci(30);
}

static void measure_fibonacci(void)
{
    measure_recursion("fibonacci", fibonacci_of_30, 832040);
}

static void measure_queens(void)
{
    measure_recursion("queens", peer_queens, 14200);
}

long partition(int *keys, long count)
{
    int a = keys[0], b = keys[(count - 1) / 2], c = keys[count - 1];
    int pivot = a < b ? (b < c ? b : a < c ? c : a) : (a < c ? a : b < c ? c : b);
    for (long left = -1, right = count;;) {
        while (keys[++left] < pivot)
            continue;
        while (keys[--right] > pivot)
            continue;
        if (left >= right)
            return right + 1 < count ? right + 1 : right;
        int key = keys[left];
        keys[left] = keys[right];
        keys[right] = key;
    }
}

void sort_serially(int *keys, long count)
{
    for (long left; count > 1; keys += left, count -= left) {
        left = partition(keys, count);
        sort_serially(keys, left);
    }
}

/* The mean over several inputs, since the first few splits decide how well the work divides. */
static void measure_sort(const char *name, void (*sort)(int *keys, long count))
{
    enum { INPUTS = 8 };
    static int keys[KEYS];
    uint64_t state = 1;
    double total = 0;
    for (int input = 0; input < INPUTS; input++) {
        for (long i = 0; i < KEYS; i++)
            keys[i] = (int)((state = state * 6364136223846793005 + 1) >> 33);
        double start = now();
        sort(keys, KEYS);
        total += now() - start;
        for (long i = 1; i < KEYS; i++)
            expect(keys[i - 1] <= keys[i], "the keys are in order");
    }
    printf("%s %.2f\n", name, total / INPUTS / 1e6);
}

static void measure_waiting_sort(void)
{
    measure_sort("sort", peer_sort);
}

static void measure_detached_sort(void)
{
    measure_sort("sort_void", peer_sort_detached);
}

static struct {
    _Alignas(128) long count;
} visits[MOST_THREADS];

void visit(void)
{
    static atomic_int threads;
    static _Thread_local long *own;
    if (!own)
        own = &visits[threads++].count;
    ++*own;
}

static void measure_tree(void)
{
    double times[9];
    for (size_t i = 0; i < 9; i++) {
        double start = now();
        peer_tree(TREE_DEPTH);
        times[i] = now() - start;
    }
    long sum = 0;
    for (size_t i = 0; i < MOST_THREADS; i++)
        sum += visits[i].count;
    expect(sum == 9L * TREE_CALLS, "each call ran once");
    struct rusage used;
    getrusage(RUSAGE_SELF, &used);
    printf("tree %.2f\ntree_memory %.1f\n", median(times, 9) / 1e6, (double)used.ru_maxrss / 1024);
}

/* ---- A pool that is mostly idle ---- */

static double delays[SPARSE_CALLS];

static int note_delay(int number, const char *copy)
{
    (void)copy;
    delays[number] = now() - delays[number];
    return count_down();
}

static void measure_sparse_calls(void)
{
    for (int i = 0; i < 20; i++)
        peer_get(peer_call(echo, i, text));
    rest(20);
    begin_round(SPARSE_CALLS);
    double start = nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
    for (int i = 0; i < SPARSE_CALLS; i++) {
        rest(2);
        delays[i] = now();
        peer_post(note_delay, i, text);
    }
    await_round();
    printf("sparse_cpu %.1f\n",
           (nanoseconds(CLOCK_PROCESS_CPUTIME_ID) - start) / SPARSE_CALLS / 1e3);
    printf("wake %.1f\n", median(delays, SPARSE_CALLS) / 1e3);
}

/* Linux brings the process's clock up to date only for the thread that reads it, which would count
 * the end of the burst as idling. So this adds up each other thread's own clock. */
static double others_cpu(const glob_t *threads)
{
    double sum = 0;
    for (size_t i = 0; i < threads->gl_pathc; i++) {
        long id = strtol(strrchr(threads->gl_pathv[i], '/') + 1, NULL, 10);
        if (id != gettid())
            sum += nanoseconds((clockid_t)(~id * 8 + 6)); /* as pthread_getcpuclockid() makes it */
    }
    return sum;
}

static void measure_idle_second(const char *name, void (*burst)(void))
{
    glob_t threads;
    burst();
    expect(glob("/proc/self/task/*", 0, NULL, &threads) == 0, "/proc is there");
    burst();
    double start = others_cpu(&threads);
    rest(1000);
    printf("%s %.1f\n", name, (others_cpu(&threads) - start) / 1e3);
    globfree(&threads);
}

static void measure_idle_pool(void)
{
    measure_idle_second("idle", fan_out);
}

static void measure_idle_loop(void)
{
    measure_idle_second("idle_loop", run_short_loops);
}

static const char *chosen;

static void run_chosen(void)
{
    static const struct {
        const char *name;
        void (*run)(void);
        long calls; /* 0 if it prints for itself */
    } workloads[] = {{"fire", fire, BURST},
                     {"fire4p", fire_from_four, BURST},
                     {"roundtrip", round_trips, TRIPS},
                     {"fanout", fan_out, FAN},
                     {"work", measure_chores, 0},
                     {"fibonacci", measure_fibonacci, 0},
                     {"sort", measure_waiting_sort, 0},
                     {"sort_void", measure_detached_sort, 0},
                     {"tree", measure_tree, 0},
                     {"wake", measure_sparse_calls, 0},
                     {"queens", measure_queens, 0},
                     {"idle", measure_idle_pool, 0},
                     {"idle_loop", measure_idle_loop, 0}};
    if (measure_loop(chosen))
        return;
    for (size_t i = 0; i < sizeof workloads / sizeof *workloads; i++) {
        if (strcmp(chosen, workloads[i].name) != 0)
            continue;
        if (workloads[i].calls > 0)
            printf("%s %.1f\n", chosen, time_per_call(workloads[i].run, workloads[i].calls));
        else
            workloads[i].run();
    }
}

int main(int argc, char **argv)
{
    expect(argc > 1, "a workload is named");
    chosen = argv[1];
    workers = argc > 2 ? (int)strtol(argv[2], NULL, 10) : workers;
    sem_init(&round_state.none_left, 0, 0);
    peer_start(workers);
    if (peer_enter && !strstr("fibonacci queens sort_void tree", chosen) && !strstr(chosen, "loop"))
        peer_enter(run_chosen);
    else
        run_chosen();
    fflush(stdout);
    _Exit(0); /* some peers cannot shut down */
}
