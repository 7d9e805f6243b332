/* The annotated functions of every simulated program. They differ only in their policies, whose
 * numbers each seed sets through the environment. */
#ifndef TESTS_SIMULATION_CALLS_H
#define TESTS_SIMULATION_CALLS_H

#include <asyncrt.h>

struct node;

typedef async_future *body(const struct node *call, int key, const char *bytes, size_t size);
typedef async_future *proxy(const async_options *options, const struct node *call, int key,
                            const char *bytes, size_t size);

body plain, serial, limited, rated, unique, retried, timed, serial_retried, mixed;

/** In the order of `node_kind`, from CALL_PLAIN. */
extern proxy *const proxies[];

/* The simulator defines these. */
body run_call;
void hold_call(const struct node *call);
void drop_call(const struct node *call);

#endif
