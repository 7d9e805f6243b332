/* Sleeping on a word: the only way in which the runtime blocks.
 * futex_linux.c uses the system call; futex_pthread.c serves other systems, or
 * -DASYNCRT_PORTABLE_WAIT. */
#ifndef ASYNCRT_BASE_FUTEX_H
#define ASYNCRT_BASE_FUTEX_H

#include "base/clock.h"
#include "base/fork.h"

#include <stdatomic.h>
#include <stdbool.h>

#if defined(__linux__) && !defined(ASYNCRT_PORTABLE_WAIT)
#define FUTEX_IS_NATIVE 1
#else
#define FUTEX_IS_NATIVE 0
#endif

/** Sleeps if `*word` equals `expected`. May wake for no reason. False once `deadline` passes. */
bool futex_wait(atomic_uint *word, unsigned expected, instant deadline);

/** Wakes at least `count` sleepers. Never reads `word`, whose owner may have freed it. */
void futex_wake(atomic_uint *word, int count);

void futex_fork(fork_stage stage);

#endif
