/* The rules of calls, judged from the log alone, and alike for every backend. */
#ifndef TESTS_HISTORIES_CHECKER_H
#define TESTS_HISTORIES_CHECKER_H

#include <stdio.h>

/** What must never happen. Prints the first breach of each rule, and returns how many they are. */
int check_rules(FILE *out, const char *prefix);

/** What must happen in the end, since the last AWAITING and by what the store last showed. Each
 * describes something that has not happened yet, or returns NULL. */
const char *missing_run(void);
const char *misplaced_row(void);
const char *miscounted_batch(void);

#endif
