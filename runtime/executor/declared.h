/* Executors that annotations declare. Each is built when it is first needed. */
#ifndef ASYNCRT_EXECUTOR_DECLARED_H
#define ASYNCRT_EXECUTOR_DECLARED_H

#include "executor/executor.h"

/** Stands for whichever executor a bare annotation uses. */
extern async_abi_executor declared_default;

/** The pool for loops, unless the program declares one of its name. */
extern async_abi_executor declared_parallel;

/** Builds the executor. On failure returns NULL and sets `*why`, which the caller then owns. */
async_executor *declared_build(async_abi_executor *declaration, failure **why);

/* The ABI header is C99, so it cannot say that this member is atomic. */
static inline _Atomic(async_executor *) *declared_instance(async_abi_executor *declaration)
{
    return (_Atomic(async_executor *) *)&declaration->state.instance;
}

/** Returns the executor, or NULL if it is not built yet. NULL is the default. */
static inline async_executor *declared_if_built(async_abi_executor *declaration)
{
    declaration = declaration ? declaration : &declared_default;
    /* Acquire: pairs with the release in declared_build(). */
    async_executor *executor =
        atomic_load_explicit(declared_instance(declaration), memory_order_acquire);
    tools_acquire(declaration);
    return executor;
}

/** As declared_build(), but at the cost of one load once it is built. NULL is the default. */
static inline async_executor *declared_resolve(async_abi_executor *declaration, failure **why)
{
    async_executor *executor = declared_if_built(declaration);
    return likely(executor) ? executor
                            : declared_build(declaration ? declaration : &declared_default, why);
}

/** Returns `executor`, or the default one for NULL. Returns NULL after reporting why not. */
async_executor *declared_or_default(async_executor *executor);

/** Steps through the declarations, from and to NULL. */
async_abi_executor *declared_next(async_abi_executor *previous);

/** Returns the declaration of that name, which may be the built-in pool's, or NULL. */
async_abi_executor *declared_find(const char *name);

/** Reports each override in the environment that names no executor. */
void declared_check_environment(void);

void declared_fork(fork_stage stage);

#endif
