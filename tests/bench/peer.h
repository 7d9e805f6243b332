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

#ifdef __cplusplus
}
#endif

#endif
