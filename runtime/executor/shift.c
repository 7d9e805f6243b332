#include "executor/shift.h"

#include "executor/progress.h"
#include "executor/registry.h"

THREAD_LOCAL shift *current_shift;

void shift_begin_guest_locked(shift *guest, async_executor *executor)
{
    *guest = (shift){.outer = current_shift, .executor = executor_retain(executor)};
    list_append(&executor->state.shifts, &guest->node);
    executor->state.guests++;
    current_shift = guest;
}

void shift_begin_guest(shift *guest, async_executor *executor)
{
    executor_lock(executor);
    shift_begin_guest_locked(guest, executor);
    executor_unlock(executor);
}

void shift_unlist(shift *own)
{
    list_remove(&own->executor->state.shifts, &own->node);
    own->executor->state.completed += own->completed;
}

void shift_end_guest(shift *guest)
{
    async_executor *executor = guest->executor;
    current_shift = guest->outer;
    executor_lock(executor);
    if (!guest->excused) {
        shift_unlist(guest);
        executor->state.guests--;
        progress_note(executor);
    }
    executor_unlock(executor);
    executor_release(executor);
}

void shift_forget_function(void)
{
    executor_lock(current_shift->executor);
    current_shift->running = NULL;
    executor_unlock(current_shift->executor);
}

bool shift_is_for(const async_executor *executor)
{
    for (const shift *each = current_shift; each; each = each->outer) {
        if (each->executor == executor && !each->excused)
            return true;
    }
    return false;
}

async_executor *shift_home(void)
{
    const shift *outermost = current_shift;
    while (outermost && outermost->outer)
        outermost = outermost->outer;
    bool is_member = outermost && outermost->is_worker && !outermost->retired;
    return is_member ? outermost->executor : NULL;
}
