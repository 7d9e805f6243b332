#include "base/stamp.h"

#define FAST_CALL (10 * MICROSECOND)

enum { TICK_MS = 10, MOST_SHARES = 255 };

static stamp stamp_at(instant time)
{
    return (stamp)(time / (TICK_MS * MILLISECOND)) << 1;
}

/* Sharing doubles while the stream stays fast, so a short burst leaves few stamps in doubt. */
stamp stamp_from_clock(stamper *stream)
{
    instant now = clock_now();
    bool is_fast = now - stream->read_at < FAST_CALL * (stream->shares + 1);
    uint16_t shares = is_fast ? (uint16_t)((2 * stream->shares + 1) & MOST_SHARES) : 0;
    *stream = (stamper){now, stamp_at(now) | STAMP_SHARED, shares, shares};
    return stamp_at(now);
}

long long stamp_age(stamp then)
{
    return (long long)((stamp_at(clock_now()) - (then & ~(stamp)STAMP_SHARED)) >> 1) * TICK_MS;
}
