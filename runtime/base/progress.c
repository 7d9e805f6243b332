#include "base/progress.h"

#include "os/simulation.h"

static atomic_uint progress;

unsigned progress_ticket(void)
{
    return atomic_load(&progress);
}

void progress_wait(unsigned ticket, instant deadline)
{
    sleep_on_word(&progress, ticket, deadline);
}

void progress_announce(void)
{
    atomic_fetch_add(&progress, 1);
    futex_wake(&progress, __INT_MAX__);
}
