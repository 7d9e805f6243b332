/* The linker sends the runtime's requests for memory through a counter. */
#include "runtime/fixture.h"

#include <sys/mman.h>

static atomic_long requests;

long memory_requests(void)
{
    return requests;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are lists */
#define COUNTED(name, parameters, arguments)                                                       \
    void *__real_##name parameters;                                                                \
    void *__wrap_##name parameters;                                                                \
    void *__wrap_##name parameters                                                                 \
    {                                                                                              \
        requests++;                                                                                \
        return __real_##name arguments;                                                            \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
COUNTED(malloc, (size_t size), (size))
COUNTED(calloc, (size_t count, size_t size), (count, size))
COUNTED(realloc, (void *old, size_t size), (old, size))
COUNTED(aligned_alloc, (size_t align, size_t size), (align, size))
COUNTED(mmap, (void *at, size_t size, int access, int flags, int file, off_t offset),
        (at, size, access, flags, file, offset))
/* clang-format on */
