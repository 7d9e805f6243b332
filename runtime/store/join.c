#include "store/join.h"

#include "future/report.h"
#include "os/lock.h"
#include "os/simulation.h"
#include "os/thread.h"
#include "store/group_commit.h"

static struct {
    lock lock; /* also keeps a fork out of the driver's library */
    atomic_bool is_known;
    char text[STORE_IDENTITY_SIZE];
} identity;

static THREAD_LOCAL struct {
    const store_driver *driver;
    void *theirs; /* or NULL */
    long timeout_ms;
} joined;

static bool learn_identity(const store_driver *driver, const store_request *request,
                           store_error *why)
{
    lock_acquire(&identity.lock);
    if (!identity.is_known)
        identity.is_known = driver->identify(request, identity.text, why);
    bool is_known = identity.is_known;
    lock_release(&identity.lock);
    return is_known;
}

async_status async_abi_join_store(const store_driver *driver, void *theirs)
{
    joined.theirs = NULL;
    if (!theirs || is_simulated())
        return ASYNC_OK;
    caller_state caller = caller_save();
    store_request request;
    store_error why = {"ASYNC_STORE names a store of another kind"};
    async_status status = connection_choose(&request, &why) != driver ? ASYNC_INVALID
                          : !learn_identity(driver, &request, &why)
                              ? ASYNC_STORE_FAILED
                              : driver->recognise(theirs, identity.text, &why);
    if (status == ASYNC_OK) {
        joined.driver = driver;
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

bool join_insert(store_insert *row, store_error *why)
{
    return joined.driver->insert_through(joined.theirs, identity.text, row, joined.timeout_ms, why);
}

void join_fork(fork_stage stage)
{
    lock_fork(&identity.lock, stage);
    if (stage == FORK_CHILD)
        joined.theirs = NULL;
}
