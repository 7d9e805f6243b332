#include "base/failure.h"

#include "os/tools.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PLAIN(status, name)                                                                        \
    {                                                                                              \
        .error = { status, 0, name, "", "", "" }                                                   \
    }

failure failure_no_memory = PLAIN(ASYNC_NO_MEMORY, "out of memory");

failure *failure_plain(async_status status)
{
    static failure others[] = {
        PLAIN(ASYNC_OK, "ok"),
        PLAIN(ASYNC_FAILED, "failed"),
        PLAIN(ASYNC_REJECTED, "rejected"),
        PLAIN(ASYNC_CANCELLED, "cancelled"),
        PLAIN(ASYNC_TIMEOUT, "timed out"),
        PLAIN(ASYNC_INTERRUPTED, "interrupted"),
        PLAIN(ASYNC_WRONG_TYPE, "wrong type"),
        PLAIN(ASYNC_INVALID, "invalid"),
        PLAIN(ASYNC_STORED, "stored"),
        PLAIN(ASYNC_STORE_FAILED, "store failed"),
    };
    for (size_t i = 0; i < LENGTH_OF(others); i++) {
        if (others[i].error.status == status)
            return &others[i];
    }
    return &failure_no_memory;
}

const char *async_status_name(async_status status)
{
    const async_error *plain = &failure_plain(status)->error;
    return plain->status == status ? plain->message : "unknown status";
}

failure *failure_copy(const async_error *error, bool expected)
{
    const char *texts[] = {error->message, error->function, error->arguments, error->executor};
    size_t size = sizeof(failure);
    for (size_t i = 0; i < LENGTH_OF(texts); i++) {
        texts[i] = texts[i] ? texts[i] : "";
        size += strlen(texts[i]) + 1;
    }
    failure *copy = malloc(size);
    if (!copy)
        return failure_plain(error->status);

    char *next = (char *)(copy + 1);
    for (size_t i = 0; i < LENGTH_OF(texts); i++) {
        const char *original = texts[i];
        texts[i] = next;
        next = stpcpy(next, original) + 1;
    }
    *copy = (failure){.error = {error->status, error->code, texts[0], texts[1], texts[2], texts[3]},
                      .expected = expected,
                      .references = 1};
    return copy;
}

failure *failure_format(async_error error, const char *format, va_list arguments)
{
    char *message = NULL;
    if (vasprintf(&message, format, arguments) < 0)
        message = NULL;
    error.message = message ? message : format;
    failure *formatted = failure_copy(&error, false);
    free(message);
    return formatted;
}

failure *failure_new(async_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    failure *formatted = failure_format((async_error){.status = status}, format, arguments);
    va_end(arguments);
    return formatted;
}

static bool is_plain(const failure *shared)
{
    return shared == failure_plain(shared->error.status);
}

failure *failure_retain(failure *shared)
{
    if (!is_plain(shared))
        atomic_fetch_add_explicit(&shared->references, 1, memory_order_relaxed);
    return shared;
}

void failure_release(failure *shared)
{
    if (!shared || is_plain(shared))
        return;
    tools_release(shared);
    if (atomic_fetch_sub_explicit(&shared->references, 1, memory_order_acq_rel) == 1) {
        tools_acquire(shared);
        free(shared);
    }
}
