#ifndef TESTS_BENCH_STORED_CALLS_H
#define TESTS_BENCH_STORED_CALLS_H

#include <semaphore.h>

extern sem_t orders_handled;

void handle_order(int id, const char *customer);

/** With account 0, it never returns. */
void handle_in_order(int account);

/** Takes a millisecond, and has a low priority. */
void tidy(void);

#endif
