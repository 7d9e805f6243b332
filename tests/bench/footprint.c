/* What calls cost in memory, and how their cost grows with the queue and with their arguments. */
#include "bench/footprint.h"
#include "bench/measure.h"
#include "footprint_calls.async.h"

#include <string.h>
#include <unistd.h>

enum { MANY = 1000000, LARGEST = 1 << 16, IN_FLIGHT = 32, REPEATS = 7, DELAY_MS = 1000 };

/* With the int, 64 bytes of arguments. */
static const char text[60] = "fifty-nine characters of text, and then the terminator.....";

static double resident_bytes(void)
{
    char line[128] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    expect(file && fgets(line, sizeof line, file), "/proc is there");
    fclose(file);
    return strtod(strchr(line, ' '), NULL) * (double)sysconf(_SC_PAGESIZE);
}

static void call_plainly(int number)
{
    take_small(number, text);
}

static void call_later(int number)
{
    async_release(take_small_async_with(&(async_options){.delay = DELAY_MS}, number, text));
}

/* Queues the calls behind held workers, and then lets them run. Returns the time for each. */
static double queue_and_run(void (*call)(int number), int calls, double *resident)
{
    async_future *go;
    async_promise *promise = async_promise_new(&go);
    hold_worker(go);
    hold_worker(go);
    double start = now();
    for (int i = 0; i < calls; i++)
        call(i);
    *resident = resident_bytes();
    async_promise_complete(promise, NULL);
    async_executor_drain(NULL, ASYNC_FOREVER);
    async_promise_release(promise);
    async_release(go);
    return (now() - start) / calls;
}

static void measure_memory(void)
{
    double before = resident_bytes(), peak;
    async_start();
    printf("An unused pool with room for 2,000,000 calls: %.0f KiB\n",
           (resident_bytes() - before) / 1024);
    queue_and_run(call_plainly, 1000, &before);
    queue_and_run(call_plainly, MANY, &peak);
    printf("A queued call with 64 bytes of arguments: %.1f bytes\n", (peak - before) / MANY);
    rest(2000);
    printf("Two seconds after a burst of %.0f MiB: %.1f MiB\n", (peak - before) / (1 << 20),
           (resident_bytes() - before) / (1 << 20));
}

/* Each call has a key of its own, if any, so what is left is what idle keys take. */
static void measure_policy(const char *name, void (*call)(int number), int calls)
{
    double before = resident_bytes(), peak;
    queue_and_run(call, calls, &peak);
    rest(DELAY_MS + 3000);
    printf("With %d %s: %.0f bytes each, and %.1f MiB left when all have run\n", calls, name,
           (peak - before) / calls, (resident_bytes() - before) / (1 << 20));
}

static void measure_depth(int calls)
{
    double times[REPEATS], resident;
    for (int i = 0; i < REPEATS; i++)
        times[i] = queue_and_run(call_plainly, calls, &resident);
    printf("With %d calls queued: %.1f ns each\n", calls, median(times, REPEATS));
}

static void measure_size(size_t size)
{
    static char source[LARGEST], targets[IN_FLIGHT][LARGEST];
    enum { ROUNDS = 301 };
    double calls[ROUNDS], copies[ROUNDS];
    memset(source, 1, size);
    for (int round = 0; round < ROUNDS; round++) {
        double start = now();
        for (int i = 0; i < IN_FLIGHT; i++)
            take_large(source, size);
        calls[round] = (now() - start) / IN_FLIGHT;
        async_executor_drain(NULL, ASYNC_FOREVER);
        start = now();
        for (int i = 0; i < IN_FLIGHT; i++)
            __asm__ volatile("" : : "r"(memcpy(targets[i], source, size)) : "memory");
        copies[round] = (now() - start) / IN_FLIGHT;
    }
    printf("With %zu bytes of arguments: %.0f ns for the caller; a memcpy takes %.0f\n", size,
           median(calls, ROUNDS), median(copies, ROUNDS));
}

int main(void)
{
    printf("\n");
    resident_bytes();
    measure_memory();
    for (int calls = MANY / 10; calls <= MANY; calls *= 10) {
        measure_policy("delayed calls", call_later, calls);
        measure_policy("@serial keys", take_in_turn, calls);
        measure_policy("@unique keys", take_once, calls);
    }
    measure_depth(MANY / 10);
    measure_depth(MANY);
    for (size_t size = 256; size <= LARGEST; size *= 4)
        measure_size(size);
    return 0;
}
