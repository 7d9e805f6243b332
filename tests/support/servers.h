/* For tests that start a server, or another process that they must wait for. */
#ifndef TESTS_SUPPORT_SERVERS_H
#define TESTS_SUPPORT_SERVERS_H

/** Defines a shell function that waits, for at most 60 seconds, until a command succeeds. */
#define AWAIT                                                                                      \
    "await() { for try in $(seq 1200); do \"$@\" >/dev/null 2>&1 && return; sleep 0.05; done; "    \
    "return 1; }\n"

/** Returns a port on loopback where nothing listens. */
int free_port(void);

/** Returns the number that a command prints. */
long number_from(const char *command);

#endif
