#include "os/futex.h"

#include <errno.h>
#include <limits.h>
#include <sys/syscall.h>
#include <unistd.h>

/* From <linux/futex.h>, which a musl toolchain may lack. */
enum { WAKE_PRIVATE = 129, WAIT_BITSET_PRIVATE = 137, MATCH_ANY = -1 };

bool futex_wait(atomic_uint *word, unsigned expected, instant deadline)
{
    /* The call takes two longs, whatever the width of the C library's time_t. */
    instant seconds = deadline / SECOND;
    long until[2] = {(long)seconds, (long)(deadline % SECOND)};
    bool timed = deadline != NEVER && seconds < LONG_MAX;

    int saved = errno;
    bool expired = syscall(SYS_futex, word, WAIT_BITSET_PRIVATE, expected, timed ? until : NULL,
                           NULL, MATCH_ANY) != 0 &&
                   errno == ETIMEDOUT;
    errno = saved;
    return !expired;
}

void futex_wake(atomic_uint *word, int count)
{
    int saved = errno;
    syscall(SYS_futex, word, WAKE_PRIVATE, count);
    errno = saved;
}
