#include "store/join.h"

#include "future/report.h"
#include "os/lock.h"
#include "os/thread.h"
#include "store/connection.h"

#include <string.h>

/* It is freed by nobody, since a thread may still be using one that is out of date. */
typedef struct identity {
    struct identity *previous;
    char text[STORE_IDENTITY_SIZE];
} identity;

static struct {
    lock lock; /* also keeps a fork out of the driver's library */
    identity *latest;
} known;

static THREAD_LOCAL struct {
    const store_driver *driver;
    void *theirs; /* or NULL */
    const identity *store;
    long timeout_ms;
} joined;

/* Returns the store's identity, or NULL. With `is_in_doubt`, it asks the store again. */
static const identity *identify(const store_request *request, bool is_in_doubt, store_error *why)
{
    lock_acquire(&known.lock);
    identity *found = known.latest;
    if (!found || is_in_doubt) {
        identity *fresh = found = malloc(sizeof *fresh);
        *why = (store_error){"no memory to find the store"};
        if (!fresh || !joined.driver->identify(request, fresh->text, why))
            found = NULL;
        else if (known.latest && strcmp(fresh->text, known.latest->text) == 0)
            found = known.latest;
        if (found && found == fresh) {
            fresh->previous = known.latest;
            known.latest = fresh;
        } else {
            free(fresh);
        }
    }
    lock_release(&known.lock);
    return found;
}

static async_status recognise(void *theirs, const store_request *request, bool is_in_doubt,
                              store_error *why)
{
    joined.store = identify(request, is_in_doubt, why);
    return joined.store
               ? joined.driver->recognise(theirs, joined.store->text, request->timeout_ms, why)
               : ASYNC_STORE_FAILED;
}

async_status async_abi_join_store(const store_driver *driver, void *theirs)
{
    joined.theirs = NULL;
    if (!theirs || is_simulated())
        return ASYNC_OK;
    caller_state caller = caller_save();
    store_request request;
    store_error why = {"ASYNC_STORE names a store of another kind"};
    async_status status = ASYNC_INVALID;
    joined.driver = connection_choose(&request, &why);
    if (joined.driver == driver)
        status = recognise(theirs, &request, false, &why);
    if (joined.driver == driver && status == ASYNC_INVALID) /* the store may have been restored */
        status = recognise(theirs, &request, true, &why);
    if (status == ASYNC_OK) {
        joined.theirs = theirs;
        joined.timeout_ms = request.timeout_ms;
    } else {
        report_problem(status, NULL, "calls cannot join this connection: %s", why.text);
    }
    caller_restore(caller);
    return status;
}

bool join_is_active(void)
{
    return joined.theirs != NULL;
}

bool join_locks_out_others(void)
{
    return joined.theirs && joined.driver->locks_out_others &&
           joined.driver->locks_out_others(joined.theirs);
}

async_status join_insert(const store_value *values, store_error *why)
{
    return joined.driver->insert_through(joined.theirs, joined.store->text, values,
                                         joined.timeout_ms, why);
}

void join_fork(fork_stage stage)
{
    lock_fork(&known.lock, stage);
    if (stage == FORK_CHILD)
        joined.theirs = NULL;
}
