#include "os/clock.h"

simulated_clock simulated_time;

instant clock_now(void)
{
    return is_simulated() ? simulated_time.now : clock_read(CLOCK_MONOTONIC);
}
