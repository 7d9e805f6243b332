#include "sweep/faults.h"

#include <errno.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static fault plan;
static atomic_bool is_on, has_struck;
static atomic_long requests;

/* What this thread's allocations count as. It starts as 0, to spare a sanitizer's own set-up. */
static _Thread_local unsigned memory_kind;

static bool fails(unsigned kind, int error)
{
    if (!is_on || !(kind & plan.kinds))
        return false;
    long number = requests++;
    if (number < plan.skipped || (number > plan.skipped && !plan.lasts))
        return false;
    has_struck = true;
    errno = error;
    return true;
}

static bool lacks_memory(void)
{
    return fails(memory_kind, ENOMEM);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and lists */

/* Takes the place of glibc's function, or of a sanitizer's, for every library. */
#define REPLACE_ALLOCATOR(name, parameters, arguments)                                             \
    void *__libc_##name parameters;                                                                \
    __attribute__((weak)) void *__interceptor_##name parameters;                                   \
    void *name parameters                                                                          \
    {                                                                                              \
        return lacks_memory()                                                                      \
                   ? NULL                                                                          \
                   : (__interceptor_##name ? __interceptor_##name : __libc_##name)arguments;       \
    }

/* The linker sends the runtime's calls here. */
#define DECLARE_WRAPPER(type, name, parameters)                                                    \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters

#define WRAP(type, name, parameters, arguments, is_failing, failure)                               \
    DECLARE_WRAPPER(type, name, parameters)                                                        \
    {                                                                                              \
        return is_failing ? failure : __real_##name arguments;                                     \
    }

/* NOLINTEND(bugprone-macro-parentheses) */

/* ---- Memory and descriptors ---- */

/* clang-format off */
REPLACE_ALLOCATOR(malloc, (size_t size), (size))
REPLACE_ALLOCATOR(calloc, (size_t nmemb, size_t size), (nmemb, size))
REPLACE_ALLOCATOR(realloc, (void *ptr, size_t size), (ptr, size))
WRAP(void *, aligned_alloc, (size_t align, size_t size), (align, size), lacks_memory(), NULL)
WRAP(char *, strdup, (const char *text), (text), lacks_memory(), NULL)
WRAP(void *, mmap, (void *at, size_t size, int access, int flags, int file, off_t offset),
     (at, size, access, flags, file, offset), lacks_memory(), MAP_FAILED)
WRAP(int, eventfd, (unsigned count, int flags), (count, flags), fails(REQUEST_DESCRIPTOR, EMFILE), -1)
WRAP(int, timerfd_create, (int clock, int flags), (clock, flags), fails(REQUEST_DESCRIPTOR, EMFILE), -1)
/* clang-format on */

DECLARE_WRAPPER(void *, record_refill, (uint8_t size_class, size_t size))
{
    return plan.keeps_records ? __real_record_refill(size_class, size) : malloc(size);
}

DECLARE_WRAPPER(void, record_spill, (void *record, uint8_t size_class))
{
    if (plan.keeps_records)
        __real_record_spill(record, size_class);
    else
        free(record);
}

/* ---- SQLite's memory ----
 * One statement allocates hundreds of times, and we get the same error whichever of them fails. So
 * within one call of SQLite, only the 1st, 2nd, 4th, 8th and so on count as requests. */

static sqlite3_mem_methods sqlite_memory;
static _Thread_local long sqlite_allocations, next_counted; /* 0 outside such a call */

#define WRAP_SQLITE(name, parameters, arguments)                                                   \
    DECLARE_WRAPPER(int, name, parameters)                                                         \
    {                                                                                              \
        sqlite_allocations = 0, next_counted = 1;                                                  \
        int code = __real_##name arguments;                                                        \
        next_counted = 0;                                                                          \
        return code;                                                                               \
    }

/* clang-format off */
WRAP_SQLITE(sqlite3_open_v2, (const char *path, sqlite3 **opened, int flags, const char *vfs),
            (path, opened, flags, vfs))
WRAP_SQLITE(sqlite3_prepare_v2, (sqlite3 *file, const char *text, int size, sqlite3_stmt **made,
            const char **rest), (file, text, size, made, rest))
WRAP_SQLITE(sqlite3_prepare_v3, (sqlite3 *file, const char *text, int size, unsigned flags,
            sqlite3_stmt **made, const char **rest), (file, text, size, flags, made, rest))
WRAP_SQLITE(sqlite3_exec, (sqlite3 *file, const char *text, sqlite3_callback on_row, void *context,
            char **error), (file, text, on_row, context, error))
WRAP_SQLITE(sqlite3_step, (sqlite3_stmt *statement), (statement))
/* clang-format on */

static bool is_sqlite_request(void)
{
    if (next_counted != 0 && ++sqlite_allocations < next_counted)
        return has_struck && plan.lasts;
    next_counted *= 2;
    return true;
}

static void *sqlite_reallocate(void *old, int size)
{
    unsigned outside = memory_kind;
    memory_kind = is_sqlite_request() ? REQUEST_SQLITE_MEMORY : 0;
    void *made = old ? sqlite_memory.xRealloc(old, size) : sqlite_memory.xMalloc(size);
    memory_kind = outside;
    return made;
}

static void *sqlite_allocate(int size)
{
    return sqlite_reallocate(NULL, size);
}

static void tell_sqlite_memory_apart(void)
{
    sqlite3_config(SQLITE_CONFIG_GETMALLOC, &sqlite_memory);
    sqlite3_mem_methods own = sqlite_memory;
    own.xMalloc = sqlite_allocate;
    own.xRealloc = sqlite_reallocate;
    sqlite3_config(SQLITE_CONFIG_MALLOC, &own);
}

/* ---- Threads ---- */

typedef struct {
    void *(*body)(void *);
    void *argument;
} thread_start;

static void *run_thread(void *given)
{
    thread_start start = *(thread_start *)given;
    free(given);
    memory_kind = REQUEST_MEMORY;
    void *result = start.body(start.argument);
    memory_kind = 0;
    return result;
}

DECLARE_WRAPPER(int, pthread_create,
                (pthread_t * thread, const pthread_attr_t *how, void *(*body)(void *),
                 void *argument))
{
    if (fails(REQUEST_THREAD, EAGAIN))
        return EAGAIN;
    unsigned outside = memory_kind;
    memory_kind = 0;
    thread_start *start = malloc(sizeof *start);
    if (!start)
        abort();
    *start = (thread_start){body, argument};
    int error = __real_pthread_create(thread, how, run_thread, start);
    memory_kind = outside;
    return error;
}

/* ---- Writes: SQLite's, and libpq's ---- */

ssize_t pwrite64(int fd, const void *buf, size_t n, off64_t offset)
{
    return fails(REQUEST_WRITE, ENOSPC) ? -1 : syscall(SYS_pwrite64, fd, buf, n, offset);
}

/* No trial loses power, so none needs to wait for the disk. */
int fdatasync(int fildes)
{
    (void)fildes;
    return fails(REQUEST_WRITE, EIO) ? -1 : 0;
}

int fsync(int fd)
{
    return fdatasync(fd);
}

ssize_t send(int fd, const void *buf, size_t n, int flags)
{
    if (!fails(REQUEST_WRITE, ECONNRESET))
        return sendto(fd, buf, n, flags, NULL, 0);
    shutdown(fd, SHUT_RDWR); /* as it would be by then */
    errno = ECONNRESET;
    return -1;
}

/* ---- The plan ---- */

void faults_begin(fault planned)
{
    tell_sqlite_memory_apart();
    plan = planned;
    memory_kind = REQUEST_MEMORY;
    is_on = true;
}

bool faults_have_struck(void)
{
    return has_struck;
}

void faults_end(void)
{
    is_on = false;
}
