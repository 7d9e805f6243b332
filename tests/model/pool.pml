/* The pool's sleep and wake protocol, as in runtime/executor/{admit,kinds,worker,room}.c, for spin.
 *
 * The executor's lock is an atomic block. What happens outside it interleaves freely: pops, the
 * two halves of opening a latch, and freeing a place. Polling, napping, backing off and keep-alive are
 * free choices, so every timing is covered. Memory is sequentially consistent here; the comments in
 * the C files argue the weaker orders that they use.
 *
 * A free place counts at once here; room.c collects them before it finds the pool full. Spare threads,
 * `queue_bytes` and calls over the limit are left out; tests/simulation/ has those.
 *
 * Any one call may block until all others have run. So a lost wake-up, a stranded call or a caller that
 * waits for ever all end in a state in which the observer cannot finish. */

#ifndef WORKERS
#define WORKERS 2
#endif
#ifndef CALLERS
#define CALLERS 2
#endif
#ifndef CALLS_EACH
#define CALLS_EACH 2
#endif
#ifndef QUEUE
#define QUEUE 1
#endif
#define CALLS (CALLERS * CALLS_EACH)
#define NOBODY 255

/* Latches: one for each worker, then one for each caller. */
#define CLOSED 0
#define SLEPT_ON 1
#define OPEN 2
byte latch[WORKERS + CALLERS];
bool in_kernel[WORKERS + CALLERS];
bool is_listed[WORKERS + CALLERS];
byte line[CALLERS]; /* the blocked callers, the earliest first */

bool is_alive[WORKERS], has_first[WORKERS];
byte threads, searchers, sleepers, blocked;
byte queued, taken, ended, finished;
bool has_poller, room_wanted, has_blocker;

/* Threads below `core` count already. */
#define HAS_PLACE (taken < WORKERS + QUEUE)

inline latch_wait(me, may_expire)
{
    atomic { if :: latch[me] == CLOSED -> latch[me] = SLEPT_ON :: else fi }
    do
    :: atomic { latch[me] == OPEN -> break }
    :: atomic { latch[me] != OPEN -> in_kernel[me] = true }
       if
       :: !in_kernel[me]
       :: atomic { may_expire -> in_kernel[me] = false; break }
       fi
    od
}

/* Takes the latch `to_wake` off its list, and opens it. */
inline latch_open_quietly()
{
    is_listed[to_wake] = false;
    if
    :: latch[to_wake] == SLEPT_ON -> latch[to_wake] = OPEN
    :: else -> latch[to_wake] = OPEN; to_wake = NOBODY
    fi
}

inline latch_wake()
{
    atomic { if :: to_wake != NOBODY -> in_kernel[to_wake] = false; to_wake = NOBODY :: else fi }
}

inline worker_rouse()
{
    if
    :: searchers == 0 && sleepers > 0 ->
       sleepers--; searchers++;
       select (to_wake : 0 .. WORKERS - 1);
       do :: is_listed[to_wake] -> break :: else -> to_wake = (to_wake + 1) % WORKERS od;
       latch_open_quietly()
    :: else
    fi
}

/* The first callers get their places before they wake, so that no later one can take them. */
inline grant()
{
    do
    :: blocked > 0 && HAS_PLACE ->
       latch_wake();
       taken++; blocked--; to_wake = line[0];
       do :: i < blocked -> line[i] = line[i + 1]; i++ :: else -> line[i] = 0; i = 0; break od;
       latch_open_quietly()
    :: else -> break
    od;
    room_wanted = room_wanted && blocked > 0
}

inline room_free_place()
{
    atomic { ended++; taken-- }
    if
    :: room_wanted -> atomic { grant() }; latch_wake()
    :: else
    fi
}

inline run_call()
{
    if
    :: atomic { !has_blocker -> has_blocker = true }; finished == CALLS - 1
    :: skip
    fi;
    finished++;
    room_free_place()
}

active [WORKERS] proctype worker()
{
    byte me = _pid, to_wake = NOBODY, i;
    bool is_in_the_way, may_poll, has_expired;
end_unstarted:
    atomic { has_first[me] -> has_first[me] = false }
    run_call();
serve:
    if
    :: atomic { queued > 0 -> queued-- }
       run_call();
       if :: goto serve :: is_in_the_way = true fi
    :: queued == 0
    fi;

    atomic { searchers++; may_poll = true; has_expired = false; goto decide }
relock:
    atomic {
        skip;
decide:
        if
        :: queued == 0 && has_expired -> goto leave
        :: else
        fi;
        if
        :: is_in_the_way && searchers == 1 -> is_in_the_way = false; goto nap
        :: !is_in_the_way && queued > 0 -> goto leave
        :: !is_in_the_way && queued == 0 && may_poll && !has_poller -> has_poller = true; goto poll
        :: else
        fi;
        latch[me] = CLOSED; is_listed[me] = true; sleepers++; searchers--
    }
    latch_wait(me, EXPIRES);
    atomic {
        has_expired = is_listed[me];
        if :: has_expired -> is_listed[me] = false; sleepers--; searchers++ :: else fi;
        may_poll = !has_expired;
        if :: is_in_the_way = false :: !has_expired -> is_in_the_way = true fi;
        goto decide
    }
nap:
    skip; goto relock;
poll:
    atomic { has_poller = false; may_poll = false; goto decide }

    atomic {
        skip;
leave:
        searchers--;
        if
        :: queued == 0 && has_expired ->
           threads--; is_alive[me] = false; is_in_the_way = false; goto end_unstarted
#ifndef FORGET_THE_NEXT
        :: queued > 1 -> worker_rouse()
#endif
        :: else
        fi
    }
    latch_wake();
    goto serve
}

inline pool_dispatch()
{
    made++;
    if
    :: threads < WORKERS ->
       do :: is_alive[i] -> i++ :: else -> break od;
       is_alive[i] = true; has_first[i] = true; i = 0; threads++
    :: else -> queued++; worker_rouse()
    fi
}

active [CALLERS] proctype caller()
{
    byte me = _pid, to_wake = NOBODY, made, i;
    do
    :: made == CALLS_EACH -> break
    :: else ->
       atomic {
           if
           :: blocked == 0 && HAS_PLACE -> taken++; pool_dispatch(); goto dispatched
           :: else -> latch[me] = CLOSED; is_listed[me] = true; line[blocked] = me; blocked++
           fi
       }
       /* Calls may end meanwhile, or while it naps. */
       atomic {
           room_wanted = true;
#ifndef FORGET_TO_LOOK_AGAIN
           grant()
#endif
       }
       latch_wake();
       latch_wait(me, false);
       atomic { assert(!is_listed[me]); pool_dispatch() }
dispatched:
       latch_wake()
    od
}

/* Once nothing can move, every call must have ended. */
active proctype observer()
{
    timeout -> assert(ended == CALLS)
}
