/* A function for each mix of policies. Unless it says otherwise, each body only calls `body`. */
#ifndef TESTS_POLICIES_PROGRAM_CALLS_H
#define TESTS_POLICIES_PROGRAM_CALLS_H

#include <asyncrt.h>
#include <stdatomic.h>

extern void (*body)(int key, int number);

/** A ticket counts its references, and how often it was moved and never run with. */
typedef struct {
    atomic_int references, discards;
} ticket;

typedef struct {
    char name[4];
    long id;
} account;

void plain(int key, int number);
void retrying(int key, int number);
void timed(int key, int number);
void in_order(int key, int number);
void also_in_order(long key, int number);
void two_at_once(int key, int number);
void paced(int key, int number);
void two_a_second(int key, int number);
void stored(int key, int number);
void by_name(const char *name, int number);
void by_member(account owner, int number);
void by_address(ticket *own, int number);
void with_all(int key, int number, ticket *own);
void unique_in_order(int key, int number); /* one key for @unique: `number` / 10 */
void without_a_rate(int key, int number, ticket *own);

/** An error handler. */
void ignore_error(const async_error *error, void *context);

/** Returns `number`. */
int merging(int key, int number, ticket *moved);

/** Fails unless it finds "as given" in both, which it then overwrites. */
void scribble(const char *text, const char *large, size_t size);

/** Returns the future of in_order(key, 0). */
async_future *follow_own_key(int key);
async_future *follow_own_key_indirectly(int key);
async_future *hand_on(int key); /* at once, and without the key */

/** Has the key, and returns the future of plain(). */
async_future *follow_plain(int key, int number);

/** As in_order(), on an executor that persists. */
void kept_in_order(int key, int number);
void kept_hourly(int key, int number);
int dropping(int number);

/** Moves the clock on by `ms`, and returns `future`. */
async_future *timed_future(async_future *future, long ms);

/** Publishes to a listener with `@serial(key)`. */
void publish(int key, int number);

#endif
