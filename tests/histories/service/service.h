/* The program that a history runs. It is built once for each release, and once without @durable. */
#ifndef TESTS_HISTORIES_SERVICE_H
#define TESTS_HISTORIES_SERVICE_H

#include "histories/log/log.h"

#include <asyncrt.h>

extern int this_process;

/** How this release calls each function. */
typedef async_future *proxy(const async_options *options, plan call);
extern proxy *const proxies[FIRST_JOB];

/** Makes the call of a MADE event, and logs the answer. */
void make_call(event news);

/** The jobs. A static one would be known by its file, which differs between the releases. */
void sweep(void), tidy(void), purge(void), bill(void), charge(void);

/** The body of every function: does as the plan says, and logs it. */
void perform(int which, plan call);
void perform_job(int job);

void enter_test_mode(void);

/** Joins the program's own connection, and begins a transaction: if strict, a serializable one. */
void begin_transaction(bool is_strict);

/** Takes "COMMIT" or "ROLLBACK". */
void end_transaction(const char *statement);

#endif
