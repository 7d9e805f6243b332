#include "check/hazards.h"

#include "base/words.h"

#include <signal.h>
#include <string.h>

/* A caller takes over no more of a callee's, so that the cost stays linear. */
enum { MOST_INHERITED = 256, MOST_LOCKS = 8 };

static const struct {
    const char *names;
    hazard_kind kind;
    const char *advice; /* NULL if the safe twin has the same name with _r */
} library[] = {
    {" strtok gmtime localtime asctime ctime getpwnam getpwuid getgrnam getgrgid getspnam getlogin "
     "ttyname ptsname rand drand48 lrand48 mrand48 crypt ecvt fcvt getmntent getservbyname "
     "getservbyport getprotobyname getprotobynumber hcreate hsearch hdestroy ether_ntoa "
     "ether_aton getnetbyname getnetbyaddr getdate fgetpwent fgetgrent ",
     HAZARD_HIDDEN_STATE, NULL},
    {" getpwent getgrent getutent getutxent getopt getopt_long getopt_long_only srand srandom "
     "srand48 localeconv getspent gethostent getnetent getprotoent getservent getutid getutxid "
     "getutline getutxline pututline pututxline getusershell getpass l64a wordexp ",
     HAZARD_HIDDEN_STATE, "call it before the calls start, or under a lock"},
    {" gethostbyname gethostbyname2 ", HAZARD_HIDDEN_STATE, "use getaddrinfo()"},
    {" gethostbyaddr ", HAZARD_HIDDEN_STATE, "use getnameinfo()"},
    {" inet_ntoa ", HAZARD_HIDDEN_STATE, "use inet_ntop()"},
    {" mblen mbtowc wctomb ", HAZARD_HIDDEN_STATE,
     "use mbrtowc() or wcrtomb(), with a local state"},
    {" setenv putenv unsetenv clearenv ", HAZARD_PROCESS_STATE,
     "set it before the calls start; or give a child its own with posix_spawn()"},
    {" chdir fchdir ", HAZARD_PROCESS_STATE, "use whole paths, or openat() and its kin"},
    {" umask ", HAZARD_PROCESS_STATE, "give open() the mode, or use fchmod()"},
    {" setlocale ", HAZARD_PROCESS_STATE, "use uselocale()"},
    {" execl execle execlp execv execve execvp execvpe execveat fexecve ", HAZARD_PROCESS_STATE,
     "it ends all other calls; use posix_spawn(), or fork() first"},
    {" signal sigaction alarm setitimer ", HAZARD_PROCESS_STATE,
     "handle signals in main(); to limit a call's time, use @timeout"},
    {" chroot setuid seteuid setgid setegid setreuid setregid setresuid setresgid setgroups "
     "initgroups setrlimit daemon ",
     HAZARD_PROCESS_STATE, "call it before the calls start, or in a child process"},
    {" raise ", HAZARD_OWN_THREAD,
     "a pool's threads block signals, so it would never arrive; use kill(getpid(), ...)"},
    {" pthread_exit thrd_exit ", HAZARD_OWN_THREAD, "that makes the call fail; return instead"},
    {" pthread_mutex_unlock pthread_rwlock_unlock mtx_unlock ", HAZARD_CALLERS_LOCK,
     "only the thread that took a lock may release it; take it in the body"},
};

/** How many may be held, or how many more. */
typedef struct {
    int exclusive, for_reading;
} locks;

/** What a caller needs to know of a function. */
typedef struct {
    GPtrArray *hazards;
    locks lock_change; /* when it returns */
    bool has_locks;    /* it takes or releases one */
    bool may_lock;     /* it takes one, or calls a function that is not seen */
    bool forks;        /* it may return as the child, which is alone in its process */
} findings;

/** What holds before a step, along the edges that lead forwards. */
typedef struct {
    locks held;
    bool is_reached, may_be_child;
} step_state;

typedef struct {
    GHashTable *known;
    arena *memory;
    const c_graph *graph;
    findings *found;
    GHashTable *keys; /* of its hazards so far */
    const c_step *step;
    step_state now;
    bool has_set_errno;
} search;

static const findings *examine(GHashTable *known, arena *memory, const c_graph *graph);

/* ---- Locks. When in doubt, one is held. ---- */

static int judge_name(const char *name)
{
    static GRegex *takes, *releases;
    if (!takes) {
        takes =
            g_regex_new("(?<![bc])lock(er)?(?![a-z]|_?(init|destroy|free|new_))|lock(file|ed_new)"
                        "|acquire|mutex_?enter|enter_?critical|sem_?(timed|try)?(wait|take)"
                        "|test_and_set|compare_and|async_claim",
                        G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
        releases = g_regex_new("unlock(?!ed)|(lock|mutex)_?(release|leave|exit)"
                               "|(release|leave|exit)_?(lock|mutex|critical)",
                               G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    }
    return g_regex_match(releases, name, 0, NULL) ? -1 : g_regex_match(takes, name, 0, NULL);
}

static locks find_lock_change(const search *in, const c_call *call)
{
    const findings *callee = call->body ? examine(in->known, in->memory, call->body) : NULL;
    if (callee && callee->has_locks)
        return callee->lock_change;
    int change = call->queued ? 0 : judge_name(call->name);
    return change > 0 && strstr(call->name, "rdlock") ? (locks){0, 1} : (locks){change, 0};
}

/* A release does not say of which kind, so it is of a read lock while there is one. */
static locks add_locks(locks held, locks change)
{
    int readers_released = CLAMP(-change.exclusive, 0, held.for_reading);
    return (locks){held.exclusive + change.exclusive + readers_released,
                   held.for_reading + change.for_reading - readers_released};
}

/* Returns how many it releases without taking them, which must have been held from its start. */
static int count_locks(const search *in, step_state *states)
{
    int fewest = 0;
    FOR_EACH (const c_step, step, in->graph->steps) {
        step_state *before = &states[step_index];
        if (step_index > 0 && !before->is_reached) /* only a jump back leads here */
            before->held.exclusive = 1;
        locks change = step->kind == STEP_CALL ? find_lock_change(in, &step->call) : (locks){0};
        locks after = add_locks(before->held, change);
        in->found->has_locks |= change.exclusive != 0 || change.for_reading != 0;
        fewest = MIN(fewest, after.exclusive);
        for (const edge *way = step->edges; way; way = way->next) {
            step_state *next = &states[way->to->index];
            if (way->to->index <= step_index)
                continue;
            locks most = {MAX(next->held.exclusive, after.exclusive),
                          MAX(next->held.for_reading, after.for_reading)};
            next->held = next->is_reached ? most : after;
            next->is_reached = true;
        }
    }
    return -fewest;
}

static bool may_lock_unseen(const c_call *call)
{
    return judge_name(call->name) > 0 || (call->origin <= CALLEE_SYSTEM && !call->body);
}

/* Such as `begin_update(); ... end_update();`, from a source that is not seen. */
static bool may_be_bracket(const c_step *step)
{
    const c_call *call = &step->call;
    return step->kind == STEP_CALL && call->origin == CALLEE_USER && !call->body && !call->queued &&
           call->is_discarded && call->argument_count <= 1 && judge_name(call->name) == 0 &&
           !g_str_has_prefix(call->name, "async_") && !(call->loans && !call->loans->place.name);
}

/* Returns the steps from the first such call to the last of another function. */
static scope find_brackets(const c_graph *graph)
{
    const c_step *first = NULL;
    scope between = {0, 0};
    FOR_EACH (const c_step, step, graph->steps) {
        if (!may_be_bracket(step))
            continue;
        first = first ? first : step;
        if (!g_str_equal(first->call.name, step->call.name))
            between = (scope){first->index, step->index};
    }
    return between;
}

/* ---- Hazards ---- */

static bool is_answered(const GPtrArray *trusted, const hazard *found)
{
    for (; trusted && found; found = found->inner) {
        if (is_trusted(trusted, found->name) ||
            (found->inner && is_trusted(trusted, found->inner->graph->function->name)))
            return true;
    }
    return false;
}

static bool is_excused(const search *in, hazard_kind kind)
{
    if (kind == HAZARD_CALLERS_LOCK) /* a condition may be whether it has taken the lock */
        return in->found->may_lock || in->step->call.is_conditional;
    return (kind <= HAZARD_HIDDEN_STATE && in->now.held.exclusive > 0) ||
           (kind <= HAZARD_OWN_THREAD && in->now.may_be_child) ||
           (kind == HAZARD_READ_ERRNO && in->has_set_errno);
}

static void add_hazard(search *in, hazard found)
{
    found.graph = in->graph;
    found.is_read_locked =
        in->now.held.for_reading > 0 || (found.inner && found.inner->is_read_locked);
    if (is_excused(in, found.kind) ||
        (found.kind != HAZARD_SETS_STATE && is_answered(in->graph->trusted, &found)))
        return;
    int length = (int)identifier_length(found.name);
    if (!g_hash_table_add(in->keys, g_strdup_printf("%d%.*s", found.kind, length, found.name)))
        return;
    hazard *added = ARENA_NEW(in->memory, hazard);
    *added = found;
    g_ptr_array_add(in->found->hazards, added);
}

/* Data may hold a permutation to store by. But to count by it is to expect repeats. */
static void add_write(search *in, const c_place *place, guint8 picked_by, span where,
                      const hazard *inner)
{
    bool is_own = (picked_by & FROM_CALL) || ((picked_by & FROM_DATA) && !place->is_counted);
    bool is_picked = picked_by & FROM_PARAMETER;
    hazard found = {HAZARD_WRITE, place->name, .where = where, .place = place, .inner = inner};
    if (place->kind == PLACE_STATIC)
        found.kind = is_picked ? HAZARD_PICKED_WRITE : HAZARD_WRITE;
    else if (place->kind == PLACE_ARGUMENT && place->parameter >= 0 && !is_picked)
        found.kind = HAZARD_PARAMETER_WRITE;
    else
        return;
    if (place->name && !is_own)
        add_hazard(in, found);
}

static void inherit_write(search *in, const c_step *step, const hazard *inner)
{
    for (const loan *lent = step->call.loans; lent; lent = lent->next) {
        if ((int)lent->position == inner->place->parameter && *lent->member == '\0')
            add_write(in, &lent->place, lent->place.picked_by, step->where, inner);
    }
}

static void inherit(search *in, const c_step *step, const findings *callee)
{
    for (guint i = 0; i < MIN(callee->hazards->len, MOST_INHERITED); i++) {
        const hazard *inner = callee->hazards->pdata[i];
        if (inner->kind == HAZARD_PARAMETER_WRITE)
            inherit_write(in, step, inner);
        else if (inner->kind == HAZARD_PICKED_WRITE)
            add_write(in, inner->place, step->call.sources, step->where, inner);
        else
            add_hazard(in, (hazard){inner->kind, inner->name, inner->advice, .where = step->where,
                                    .place = inner->place, .inner = inner});
    }
    in->now.may_be_child |= callee->forks;
    in->found->may_lock |= callee->may_lock;
    in->found->has_locks |= callee->has_locks;
}

static bool is_harmless(const c_step *step)
{
    const c_call *call = &step->call;
    long long signal = call->first_number;
    if (g_str_equal(call->name, "raise")) /* a worker blocks neither these nor a fatal one */
        return signal == SIGTRAP || signal == SIGSTOP || !step->edges;
    bool only_asks = IS_ONE_OF(call->name, "setlocale", "sigaction") && call->is_second_null;
    /* Every caller wants SIGPIPE ignored. */
    return only_asks || (IS_ONE_OF(call->name, "signal", "sigaction") && signal == SIGPIPE);
}

static void examine_library_call(search *in, const c_step *step)
{
    const char *name = step->call.name;
    if (is_harmless(step))
        return;
    g_autofree char *word = g_strconcat(" ", name, " ", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(library); i++) {
        if (strstr(library[i].names, word))
            add_hazard(in,
                       (hazard){library[i].kind, name,
                                library[i].advice ? library[i].advice
                                                  : arena_printf(in->memory, "use %s_r()", name),
                                .where = step->where});
    }
    in->now.may_be_child |= IS_ONE_OF(name, "fork", "vfork", "forkpty");
    in->now.may_be_child &= !IS_ONE_OF(name, "wait", "waitpid", "waitid", "wait4");
}

static void examine_step(search *in, const c_step *step)
{
    const c_place *place = &step->place;
    if (step->kind == STEP_CALL && step->call.body)
        inherit(in, step, examine(in->known, in->memory, step->call.body));
    else if (step->kind == STEP_CALL && step->call.origin == CALLEE_STANDARD)
        examine_library_call(in, step);
    else if (is_errno(step, STEP_READ))
        add_hazard(in, (hazard){HAZARD_READ_ERRNO, place->name, .where = step->where});
    else if (step->kind >= STEP_READ && place->kind == PLACE_THREAD)
        add_hazard(in, (hazard){step->kind == STEP_READ ? HAZARD_NEEDS_STATE : HAZARD_SETS_STATE,
                                place->name, .where = step->where, .place = place});
    else if (step->kind == STEP_WRITE)
        add_write(in, place, place->picked_by, step->where, NULL);
    in->has_set_errno |= sets_errno(step);
    in->found->may_lock |= step->kind == STEP_CALL && may_lock_unseen(&step->call);
}

bool sets_errno(const c_step *step)
{
    return is_errno(step, STEP_WRITE) || (step->kind == STEP_CALL && step->call.may_set_errno);
}

/* A function that sets errno, and never describes it, reads it only to put it back. */
static bool only_restores_errno(const c_graph *graph)
{
    bool is_written = false;
    FOR_EACH (const c_step, step, graph->steps) {
        if (step->kind == STEP_CALL && (strstr(step->call.name, "strerror") ||
                                        IS_ONE_OF(step->call.name, "perror", "warn", "err")))
            return false;
        is_written |= is_errno(step, STEP_WRITE);
    }
    return is_written;
}

static void examine_steps(search *in)
{
    const GPtrArray *steps = in->graph->steps;
    scope brackets = find_brackets(in->graph);
    step_state *states = arena_allocate(in->memory, steps->len * sizeof *states);
    int held_from_start = count_locks(in, states);
    FOR_EACH (const c_step, step, steps) {
        bool is_bracketed = step_index > brackets.first && step_index < brackets.end;
        in->step = step;
        in->now = states[step_index];
        in->now.held.exclusive += held_from_start + is_bracketed;
        examine_step(in, step);
        for (const edge *way = step->edges; way; way = way->next)
            states[way->to->index].may_be_child |= in->now.may_be_child;
    }
    step_state way_out = states[steps->len - 1];
    in->found->forks = way_out.may_be_child;
    if (way_out.is_reached)
        in->found->lock_change = (locks){CLAMP(way_out.held.exclusive, -MOST_LOCKS, MOST_LOCKS),
                                         MIN(way_out.held.for_reading, MOST_LOCKS)};
}

static const findings *examine(GHashTable *known, arena *memory, const c_graph *graph)
{
    findings *found = g_hash_table_lookup(known, graph);
    if (found) /* a recursive call gets what there is so far */
        return found;
    found = ARENA_NEW(memory, findings);
    found->hazards = arena_list(memory);
    g_hash_table_insert(known, (void *)graph, found);

    g_autoptr(GHashTable) keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    search in = {known, memory, graph, found, keys, .has_set_errno = only_restores_errno(graph)};
    if (graph->unread)
        add_hazard(&in, (hazard){HAZARD_UNREAD, graph->function->name, graph->unread->message,
                                 .where = graph->unread->where});
    else
        examine_steps(&in);
    return found;
}

GHashTable *hazards_new(arena *memory)
{
    return arena_adopt(memory, g_hash_table_new(NULL, NULL), (GDestroyNotify)g_hash_table_unref);
}

const GPtrArray *find_hazards(GHashTable *known, arena *memory, const c_graph *graph)
{
    return examine(known, memory, graph)->hazards;
}
