/* What is running, queued and held, for a person. It allocates nothing, since the thread that a
 * debugger calls it on may be inside malloc(), and it writes only after dropping the executor's
 * lock. */
#include "base/text.h"
#include "call/gate.h"
#include "call/group.h"
#include "os/thread.h"

#include <inttypes.h>
#include <unistd.h>

enum { MOST_RUNNING = 64, MOST_QUEUED = 20, PAGE_BYTES = 24 << 10 };

typedef struct {
    text_buffer text;
    size_t queued, held; /* calls seen */
} page;

/* As addr2line takes it: an address within the call's instruction, from where the file was loaded.
 */
static void end_with_origin(page *out, const void *origin)
{
    uintptr_t offset;
    const char *file = origin ? code_file_of((const char *)origin - 1, &offset) : NULL;
    if (file)
        text_printf(&out->text, ", called from %.64s+0x%" PRIxPTR, file, offset);
    text_add(&out->text, "\n");
}

static void end_with_age(page *out, stamp since, const void *origin)
{
    text_printf(&out->text, " for %s%lld ms", since & STAMP_SHARED ? "up to " : "",
                stamp_age(since));
    end_with_origin(out, origin);
}

static void add_rest(page *out, size_t count, size_t most)
{
    if (count > most)
        text_printf(&out->text, "  and %zu more\n", count - most);
}

static void add_running(page *out, const list *contexts)
{
    size_t count = 0;
    for (list_node *node = contexts->first; node; node = node->next) {
        const worker_context *each = CONTAINER_OF(node, worker_context, node);
        const async_abi_function *running = atomic_load(&each->running);
        if (running && ++count <= MOST_RUNNING) {
            text_printf(&out->text, "  running: %.64s on %.64s", running->name,
                        each->thread ? each->thread : "a borrowed thread");
            end_with_age(out, atomic_load(&each->running_since),
                         atomic_load(&each->running_origin));
        }
    }
    add_rest(out, count, MOST_RUNNING);
}

static bool add_queued(async_future *call, stamp queued_at, void *context)
{
    page *out = context;
    text_printf(&out->text, "  queued: %.64s%s", call->function->name,
                call->supervisor ? " in a group" : "");
    end_with_age(out, queued_at, *call_origin(call));
    return ++out->queued == MOST_QUEUED;
}

static void add_executor(page *out, async_executor *executor)
{
    const executor_state *state = &executor->state;
    executor_lock(executor);
    size_t queued = executor_queued(executor), blocked = 0;
    for (const list_node *node = state->room.blocked.first; node; node = node->next)
        blocked++;
    text_printf(&out->text,
                "executor '%.64s': threads %d, queued %zu, callers waiting for room %zu\n",
                executor->name, state->workers.threads, queued, blocked);
    add_running(out, &state->contexts.all);
    if (deques_find(&executor->state.queue, add_queued, out))
        add_rest(out, queued, MOST_QUEUED);
    executor_unlock(executor);
}

static visit_step add_held(call_policy *held, instant due, void *context)
{
    static const char *const causes[PHASES] = {[PHASE_HELD_FOR_DELAY] = "its delay",
                                               [PHASE_HELD_FOR_RETRY] = "its next attempt",
                                               [PHASE_HELD_FOR_KEY] =
                                                   "an earlier call with its key",
                                               [PHASE_HELD_FOR_LIMIT] = "its limit"};
    page *out = context;
    const char *cause = causes[call_phase_of(held->call)];
    if (!cause || ++out->held > MOST_QUEUED)
        return VISIT_ON;
    text_printf(&out->text, "  held: %.64s for %s", held->call->function->name, cause);
    if (due != NEVER)
        text_printf(&out->text, ", due in %" PRId64 " ms",
                    due > clock_now() ? (due - clock_now()) / MILLISECOND : 0);
    text_add(&out->text, "\n");
    return VISIT_ON;
}

static void add_group(const group_summary *group, void *context)
{
    page *out = context;
    if (++out->held > MOST_RUNNING)
        return;
    if (group->loop)
        text_printf(&out->text, "parallel loop %.64s: helpers %zu", group->loop, group->members);
    else
        text_printf(&out->text, "group: members %zu", group->members);
    if (group->stopped != ASYNC_OK)
        text_printf(&out->text, ", stopped (%s)", async_status_name(group->stopped));
    end_with_origin(out, group->origin);
}

static void write_page(int descriptor, const char *bytes, size_t length)
{
    ssize_t written = 0;
    for (size_t at = 0; at < length && written >= 0; at += (size_t)written)
        written = write(descriptor, bytes + at, length - at);
}

void async_dump(int descriptor)
{
    char bytes[PAGE_BYTES];
    for (async_executor *each = NULL; (each = registry_next(each));) {
        page out = {text_in_array(bytes, sizeof bytes), 0, 0};
        add_executor(&out, each);
        gates_visit_held(each, add_held, &out);
        policies_visit_held(each, add_held, &out);
        add_rest(&out, out.held, MOST_QUEUED);
        write_page(descriptor, bytes, out.text.length);
    }
    page out = {text_in_array(bytes, sizeof bytes), 0, 0};
    groups_visit(add_group, &out);
    add_rest(&out, out.held, MOST_RUNNING);
    write_page(descriptor, bytes, out.text.length);
}
