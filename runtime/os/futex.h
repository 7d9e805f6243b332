/* Sleeping on a word: the only way in which the runtime blocks. */
#ifndef ASYNCRT_OS_FUTEX_H
#define ASYNCRT_OS_FUTEX_H

#include "os/clock.h"

#include <stdatomic.h>
#include <stdbool.h>

/** Sleeps if `*word` equals `expected`. May wake for no reason. False once `deadline` passes. */
bool futex_wait(atomic_uint *word, unsigned expected, instant deadline);

/** Wakes at least `count` sleepers. Never reads `word`, whose owner may have freed it. */
void futex_wake(atomic_uint *word, int count);

#endif
