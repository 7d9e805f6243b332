/* The generator: a story is a row of episodes. The seed alone chooses the steps; how the processes
 * interleave is up to the machine. Between episodes every service is up, and the first serves. */
#include "histories/story/story.h"

#include "histories/checker/checker.h"
#include "histories/story/stage.h"

#include <err.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

enum { EPISODES = 8, MAX_SERVICES = 3, KEYS = 2, MAX_BURST = 8 };

/* Any run may be repeated once its lease can have ended. So only a story with kills and stops has a
 * short lease, and the others are judged without that excuse. */
enum { SHORT_LEASE_MS = 400, LONG_LEASE_MS = 10000 };

static uint64_t dice;
static service services[MAX_SERVICES];
static int service_count, story_jobs, next_id = FUNCTIONS;
static bool is_rough, has_deploys, has_priorities;
static release newest;
static int theme; /* the function that an episode is about, so that its calls meet */
static int batch; /* calls are in this one or the next; 0 in a story without batches */

/* ---- Choices ---- */

/* SplitMix64, so that neighbouring seeds have nothing in common. */
static int below(int limit)
{
    uint64_t bits = dice += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return (int)((bits ^ bits >> 31) % (uint64_t)limit);
}

static bool one_in(int count)
{
    return below(count) == 0;
}

static service *any_service(void)
{
    return &services[below(service_count)];
}

/* Returns NULL if there is none. */
static service *service_beside(const service *taken)
{
    if (service_count == 1)
        return NULL;
    return &services[(taken - services + 1 + below(service_count - 1)) % service_count];
}

/* The theme itself, or a function that shares its line or its thread. */
static int function_in_theme(void)
{
    if (functions[theme].line[OLD])
        return BOOK + below(3);
    return functions[theme].has_one_thread ? NOTE + below(2) : theme;
}

/* A call comes only after an earlier batch than its own, so none wait for each other. */
static void choose_batches(plan *call)
{
    call->batch = one_in(3) ? 0 : batch + one_in(4);
    if (call->batch != batch && one_in(2))
        call->after = call->batch ? batch : batch + one_in(4);
    if (call->batch && one_in(5))
        call->child = next_id++;
}

static plan plan_call(int which)
{
    plan call = {.id = next_id++, .function = which};
    call.key = below(KEYS);
    call.work_ms = one_in(4) || which == PAY ? below(25) : below(3);
    if (one_in(5))
        call.delay_ms = one_in(4) ? NEXT_WEEK_MS : 1 + below(80);
    if (one_in(5))
        call.failures = 1 + below(functions[which].attempts);
    if (one_in(8) && functions[which].attempts > 1)
        call.snooze_ms = 1 + below(40);
    if (has_priorities)
        call.priority = below(3) - 1;
    if (batch)
        choose_batches(&call);
    return call;
}

/* ---- Steps ---- */

static void pass_time(int ms)
{
    if (stage != TEST_MODE) {
        usleep((useconds_t)ms * MS);
        return;
    }
    tell(services, (event){.kind = ADVANCING, .value = ms});
    await_service(services);
    simulated_time += (long long)ms * MS;
}

static void make_calls(const service *caller)
{
    for (int count = 1 + below(MAX_BURST); count > 0; count--)
        tell(caller, (event){.kind = MADE, .call = plan_call(function_in_theme())});
    if (batch && one_in(2))
        tell(caller, (event){.kind = TALLYING, .value = batch});
}

static void serve(service *it)
{
    tell(it, (event){.kind = SERVING});
    await_service(it);
    it->is_serving = true;
}

static void relaunch(service *it)
{
    release version = has_deploys && !one_in(3) ? NEW : OLD;
    newest = version == NEW ? NEW : newest;
    *it = launch(version, one_in(4) ? story_jobs & below(1 << FUNCTIONS) : story_jobs);
}

static void replace(service *it)
{
    relaunch(it);
    if (it == services || !one_in(4))
        serve(it);
}

static void await_all(void)
{
    for (int i = 0; i < service_count; i++)
        await_service(&services[i]);
}

/* Describes what the store does not yet show as it should, or returns NULL. */
static const char *inspect_store(const service *server)
{
    for (int each = 1; batch && each <= batch + 1; each++)
        tell(server, (event){.kind = TALLYING, .value = each});
    await_service(server);
    const char *debt = miscounted_batch();
    if (debt || stage < SQLITE)
        return debt;
    list_calls();
    count_stranded();
    return misplaced_row();
}

/* Waits until every call that `server` can run has run, and each of `jobs` once more. */
static void await_progress(const service *server, int jobs, bool with_store)
{
    record((event){.kind = AWAITING, .value = (int)server->release, .jobs = jobs});
    long long deadline = now() + (long long)patience_ms * MS;
    for (int ms = 5;; ms += ms / 4) {
        const char *debt = missing_run();
        if (!debt && with_store)
            debt = inspect_store(server);
        if (!debt)
            return;
        if (now() > deadline)
            errx(1, "%s", debt);
        pass_time(ms);
    }
}

/* While `idler` is stopped or in a transaction. Only SQLite's one writer may hold up others. */
static void go_on_without(const service *idler)
{
    service *other = service_beside(idler);
    if (other)
        make_calls(other);
    if (other && stage == POSTGRES) {
        await_service(other);
        if (other->is_serving && other->release == newest)
            await_progress(other, 0, false);
    }
}

/* ---- Episodes ---- */

static void burst(void)
{
    for (int callers = 1 + below(3); callers > 0; callers--) {
        service *caller = any_service();
        make_calls(caller);
        if (one_in(2))
            await_service(caller);
    }
    pass_time(below(40));
}

static void cancellation(void)
{
    service *caller = any_service();
    make_calls(caller);
    if (!batch)
        return;
    if (stage >= SQLITE && one_in(2)) { /* only an interrupt ends this one */
        plan sleeper = {next_id++, theme, .work_ms = NEXT_WEEK_MS, .batch = batch};
        tell(caller, (event){.kind = MADE, .call = sleeper});
    }
    await_service(caller);
    pass_time(below(20));
    if (stage >= SQLITE && one_in(2)) {
        cancel_by_hand(batch);
        return;
    }
    service *canceller = any_service();
    tell(canceller, (event){.kind = CANCELLING, .value = batch});
    await_service(canceller);
}

static void transaction(void)
{
    service *caller = any_service();
    make_calls(caller);
    tell(caller, (event){.kind = BEGINNING, .value = one_in(3)});
    pass_time(below(20));
    make_calls(caller);
    await_service(caller);
    go_on_without(caller);
    if (!is_rough || !one_in(4)) {
        tell(caller, (event){.kind = one_in(3) ? ROLLING_BACK : COMMITTING});
        return;
    }
    kill_service(caller);
    replace(caller);
}

static void restart(void)
{
    service *it = any_service();
    make_calls(any_service());
    shut_down(it);
    replace(it);
    if (has_deploys)
        count_stranded();
}

static void pause_and_resume(void)
{
    /* The old release cannot know that a pause of `dispatch` means it. */
    int which = theme == SHIP || one_in(4) ? PURGE : theme;
    pause_function(which);
    make_calls(any_service());
    if (one_in(3))
        restart();
    pass_time(below(200));
    resume_function(which);
}

static void retry_by_hand(void)
{
    make_calls(any_service());
    pass_time(below(60));
    list_calls();
    retry_function(one_in(2) ? ALL_FUNCTIONS : theme, newest);
    make_calls(any_service());
}

static void build_backlog(void)
{
    for (int bursts = 1 + below(3); bursts > 0; bursts--) {
        theme = below(FIRST_JOB);
        make_calls(services);
    }
    pass_time(below(60));
    serve(services);
}

static void outage(void)
{
    for (int i = 0; i < service_count; i++)
        shut_down(&services[i]);
    relaunch(services);
    build_backlog();
    for (int i = 1; i < service_count; i++)
        replace(&services[i]);
}

static void crash(void)
{
    service *victim = any_service();
    make_calls(any_service());
    pass_time(below(20));
    kill_service(victim);
    replace(victim);
}

static void freeze(void)
{
    service *victim = any_service();
    make_calls(any_service());
    pass_time(below(20));
    stop_service(victim);
    go_on_without(victim);
    pass_time(one_in(2) ? below(50) : SHORT_LEASE_MS + below(200));
    continue_service(victim);
}

static void play_episode(void)
{
    /* A backend, or a calm story, draws only from the start of the list. */
    static void (*const episodes[])(void) = {
        burst,         burst,   burst,  cancellation, transaction, transaction, pause_and_resume,
        retry_by_hand, restart, outage, crash,        freeze,
    };
    theme = below(FIRST_JOB);
    batch += batch && one_in(2);
    episodes[below(stage < SQLITE ? 4 : is_rough ? 12 : 10)]();
}

/* ---- The story ---- */

static void open_story(void)
{
    bool is_shared = stage >= SQLITE;
    is_rough = is_shared && one_in(2);
    has_deploys = is_shared && !one_in(3);
    has_priorities = one_in(2);
    batch = stage != MEMORY && !one_in(3);
    service_count = is_shared ? 1 + below(MAX_SERVICES) : 1;
    story_jobs = below(1 << FUNCTIONS) >> FIRST_JOB << FIRST_JOB;

    int lease_ms = is_rough ? SHORT_LEASE_MS : LONG_LEASE_MS;
    char lease[16];
    snprintf(lease, sizeof lease, "%dms", lease_ms);
    if (is_shared)
        setenv("ASYNC_STORE_LEASE", lease, true);
    if (stage == TEST_MODE)
        simulated_time = 0;
    record(
        (event){.kind = OPENED, .value = is_shared ? lease_ms : 0, .is_stored = stage != MEMORY});

    services[0] = launch(OLD, story_jobs);
    build_backlog();
    for (int i = 1; i < service_count; i++)
        replace(&services[i]);
}

/* The last deploy ends, so that the newest release must run what it can of the other's calls. */
static void close_story(void)
{
    for (int i = 0; i < service_count; i++) {
        if (services[i].release != newest) {
            shut_down(&services[i]);
            services[i] = launch(newest, story_jobs);
            serve(&services[i]);
        }
    }
    await_all();
    await_progress(services, services->jobs, true);
    for (int i = 0; i < service_count; i++)
        shut_down(&services[i]);
}

void play_story(int seed)
{
    dice = (uint64_t)seed;
    open_story();
    for (int i = 0; i < EPISODES; i++)
        play_episode();
    close_story();
}
