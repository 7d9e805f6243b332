#include "runtime/faults.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/mman.h>

static atomic_long requests;
static atomic_long first_failing = LONG_MAX, last_failing;

long resource_requests(void)
{
    return requests;
}

void fail_request(long skipped, bool lasts)
{
    last_failing = lasts ? LONG_MAX : requests + skipped;
    first_failing = requests + skipped;
}

bool stop_failing(void)
{
    return requests > atomic_exchange(&first_failing, LONG_MAX);
}

static bool fails(void)
{
    long number = requests++;
    if (number < first_failing || number > last_failing)
        return false;
    errno = ENOMEM;
    return true;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and lists */
#define WRAP(type, name, failure, parameters, arguments)                                           \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        return fails() ? failure : __real_##name arguments;                                        \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
WRAP(void *, malloc, NULL, (size_t size), (size))
WRAP(void *, calloc, NULL, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, NULL, (void *old, size_t size), (old, size))
WRAP(void *, aligned_alloc, NULL, (size_t align, size_t size), (align, size))
WRAP(char *, strdup, NULL, (const char *text), (text))
WRAP(int, vasprintf, -1, (char **text, const char *format, va_list list), (text, format, list))
WRAP(void *, mmap, MAP_FAILED, (void *at, size_t size, int access, int flags, int file, off_t offset),
     (at, size, access, flags, file, offset))
WRAP(int, pthread_create, EAGAIN,
     (pthread_t *thread, const pthread_attr_t *how, void *(*body)(void *), void *argument),
     (thread, how, body, argument))
/* clang-format on */
