/* The linker sends the runtime's readings of the clock, and its sleeps, through here. */
#include "runtime/fixture.h"

#include "base/futex.h"

#define ORIGIN (1000000 * SECOND)

instant real_clock_now(void) __asm__("__real_clock_now");
instant fake_clock_now(void) __asm__("__wrap_clock_now");
bool real_futex_wait(atomic_uint *word, unsigned expected,
                     instant deadline) __asm__("__real_futex_wait");
bool fake_futex_wait(atomic_uint *word, unsigned expected,
                     instant deadline) __asm__("__wrap_futex_wait");

static _Atomic instant frozen_at; /* 0 while the clock is real */
static _Atomic instant awaited;

instant fake_clock_now(void)
{
    instant frozen = frozen_at;
    return frozen ? frozen : real_clock_now();
}

bool fake_futex_wait(atomic_uint *word, unsigned expected, instant deadline)
{
    if (!frozen_at || deadline == NEVER)
        return real_futex_wait(word, expected, deadline);
    if (frozen_at >= deadline)
        return false;
    atomic_compare_exchange_strong(&awaited, &(instant){deadline}, 0);
    /* To the caller this is a spurious wake-up, after which it comes back to look at the time. */
    real_futex_wait(word, expected, real_clock_now() + MILLISECOND);
    return true;
}

void clock_freeze(void)
{
    frozen_at = ORIGIN;
}

void clock_advance(long ms)
{
    frozen_at += ms * MILLISECOND;
}

void clock_await_sleeper(long until_ms)
{
    awaited = ORIGIN + until_ms * MILLISECOND;
    EVENTUALLY(awaited == 0);
}
