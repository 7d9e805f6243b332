#ifndef TESTS_BENCH_FOOTPRINT_H
#define TESTS_BENCH_FOOTPRINT_H

#include <asyncrt.h>

void take_small(int number, const char *text);
void take_in_turn(int key);
void take_once(int key);
void take_large(const void *bytes, size_t size);
void hold_worker(async_future *until);

#endif
