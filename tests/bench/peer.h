/* What the workloads ask of each pool. Every call copies its number and its text. */
#ifndef TESTS_BENCH_PEER_H
#define TESTS_BENCH_PEER_H

#ifdef __cplusplus
extern "C" {
#endif

enum { TEXT_SIZE = 32 }; /* with the terminator */

typedef int (*task)(int number, const char *text);

void peer_start(int workers);

/** Queues a call whose result nobody wants. */
void peer_post(task body, int number, const char *text);

/** Called by a thread after its last peer_post() of a round. */
void peer_flush(void);

/** Queues a call, and returns a handle for peer_get(), which waits and lets go of it. */
void *peer_call(task body, int number, const char *text);
int peer_get(void *handle);

/* ---- Only some peers have these ---- */

#define OPTIONAL __attribute__((weak))

/** Runs a workload on a thread that may make calls. */
OPTIONAL void peer_enter(void (*workload)(void));

/* In these, calls make calls. Each returns when all have ended. */

/** Makes a call for n - 1, works out n - 2 itself, and waits. */
OPTIONAL long peer_fibonacci(int n);

/** Makes a call for each left part of LEAST_PART keys or more. It waits for that call after it has
 * sorted the right part, or does not, and the caller waits for all at once. */
OPTIONAL void peer_sort(int *keys, long count);
OPTIONAL void peer_sort_detached(int *keys, long count);

/** Each call visits, and above depth 0 makes BRANCHES calls that it does not wait for. */
OPTIONAL void peer_tree(int depth);

/** Each call places a queen, and makes a call for each free square of the next row. */
OPTIONAL long peer_queens(void);

/* Parallel loops from 0 to `count`. The first two have bodies that the compiler can see. */
OPTIONAL void peer_scale(float *out, const float *in, long count);
OPTIONAL double peer_sum(const float *in, long count);
OPTIONAL void peer_each(void (*body)(long index), long count);

enum { LEAST_PART = 1000, BRANCHES = 3 };

/** Returns the size of the left part. Neither part is empty. */
long partition(int *keys, long count);
void sort_serially(int *keys, long count);
void visit(void);

#ifdef __cplusplus
}
#endif

#endif
