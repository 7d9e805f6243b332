/* Making a call, for the runtime's own callers. Generated code takes the same steps through
 * <asyncrt_abi.h>, whose functions name the executor by its declaration. */
#ifndef ASYNCRT_CALL_BUILDER_H
#define ASYNCRT_CALL_BUILDER_H

#include "executor/declared.h"
#include "executor/decoration.h"
#include "executor/finish.h"

/** Describes a function of the runtime's whose frame is a `type`. */
#define FRAME(type) .frame_size = sizeof(type), .frame_align = _Alignof(type)

/** What async_last_status() returns. */
extern THREAD_LOCAL async_status last_status;

/** Returns the number of elements of a copy other than a string, in a call that can be stored. */
size_t copy_count(const void *copy);

/** Returns room for such a copy, and one element more, all zeros; or NULL, and marks the builder.
 */
void *copy_blank(async_abi_builder *builder, size_t count, size_t size, size_t align);

/** For a function that retries and copies: keeps the copies as they are now, or marks the builder;
 * and puts them back. */
void copies_save(async_abi_builder *builder);
void copies_restore(async_future *call);

/** Binds a built call to `executor`, or to its function's for NULL, on the caller's thread. Returns
 * the failure to refuse it with, if it cannot be made; else NULL. */
failure *builder_bind(async_abi_builder *builder, async_executor *executor);

/** Admits a bound call, or refuses it with `why` if that is set. Returns ASYNC_OK if accepted. */
async_status admit_or_refuse(async_future *call, failure *why);

#endif
