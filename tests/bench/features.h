/* The calls whose cost features.c measures. Each counts itself down. */
#ifndef TESTS_BENCH_FEATURES_H
#define TESTS_BENCH_FEATURES_H

#include <stddef.h>

void note_run(void);

void plain(int number, const char *text);
void retrying(int number, const char *text);
void timed(int number, const char *text);
void in_order(int number, const char *text);
void limited(int number, const char *text);
void paced(int number, const char *text);
void merging(int number, const char *text);
void on_loop(int number, const char *text);
void on_new_thread(int number, const char *text);
void large(const void *bytes, size_t size);

void publish(int number, const char *text);

#endif
