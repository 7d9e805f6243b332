/* How workers sleep, wake and steal when calls make calls, as in runtime/executor/{admit,pick,worker}.c,
 * for spin. pool.pml has the latches, room and keep-alive, which this leaves out.
 *
 * A push needs only its deque's lock, so here the executor's is a real lock: pushes, steals and reads
 * of `needs_rousing` go on while it is held. Each look into a deque is one step. A steal may fail
 * although there is a call, and a poll or a nap may end at any time.
 *
 * On all workers but one, a call may block until the others have run, also those that it has made. So a
 * call that is left in a deque while workers sleep ends in a state in which the observer cannot finish. */

#ifndef WORKERS
#define WORKERS 2
#endif
#ifndef OUTSIDE
#define OUTSIDE 2 /* calls from another thread */
#endif
#ifndef NESTED
#define NESTED 3 /* calls that calls may make */
#endif

bool is_locked, needs_rousing;
bool is_asleep[WORKERS];
byte deque[WORKERS], shared;
byte searchers, sleepers;
byte made, nested, ended, blocked;

inline lock() { atomic { !is_locked -> is_locked = true } }
inline unlock() { is_locked = false }

inline count_idle(more_searchers, more_sleepers)
{
    atomic {
        searchers = searchers + more_searchers;
        sleepers = sleepers + more_sleepers;
        needs_rousing = (searchers == 0 && sleepers > 0)
    }
}

inline worker_rouse()
{
    atomic {
        if
        :: searchers == 0 && sleepers > 0 ->
           select (i : 0 .. WORKERS - 1);
           do :: is_asleep[i] -> break :: else -> i = (i + 1) % WORKERS od;
           is_asleep[i] = false;
           i = 0;
           count_idle(1, -1)
        :: else
        fi
    }
}

inline count_own_calls()
{
    do
    :: atomic { i < WORKERS -> work = work + deque[i]; i++ }
    :: atomic { i == WORKERS -> i = 0; break }
    od
}

active [WORKERS] proctype worker()
{
    byte me = _pid, i, work;
    bool is_in_the_way;
serve:
    if
    :: atomic { deque[me] > 0 -> deque[me]-- }
    :: atomic { shared > 0 -> shared-- }
    :: atomic { deque[(me + 1) % WORKERS] > 0 -> deque[(me + 1) % WORKERS]-- }
    :: atomic { deque[(me + 2) % WORKERS] > 0 -> deque[(me + 2) % WORKERS]-- }
    :: atomic { deque[me] == 0 && shared == 0 -> if :: is_in_the_way = true :: skip fi }; goto idle
    fi;

    do
    :: atomic { nested < NESTED -> nested++; made++; deque[me]++ }
#ifndef FORGET_AFTER_A_PUSH
       if :: needs_rousing -> lock(); worker_rouse(); unlock() :: else fi
#endif
    :: atomic { blocked < WORKERS - 1 -> blocked++ };
       atomic { ended + blocked == made -> blocked-- };
       break
    :: break
    od;
    ended++;
    goto serve;

idle:
    lock();
    count_idle(1, 0);
decide:
    work = shared;
    count_own_calls();
    if
    :: atomic { is_in_the_way && searchers == 1 -> is_in_the_way = false; work = 0; unlock() }; lock(); goto decide
    :: atomic { !is_in_the_way && work > 0 -> work = 0 }; goto leave
    :: atomic { !is_in_the_way && work == 0 -> unlock() }; lock(); goto decide
    :: atomic { (is_in_the_way && searchers > 1) || (!is_in_the_way && work == 0) -> work = 0 }
    fi;
    atomic { is_asleep[me] = true; count_idle(-1, 1) }
#ifndef FORGET_TO_LOOK_AGAIN
    count_own_calls();
    if :: work > 0 -> worker_rouse() :: else fi;
#endif
    atomic { work = 0; unlock() }
end_asleep:
    !is_asleep[me];
    atomic { lock(); if :: is_in_the_way = true :: is_in_the_way = false fi }
    goto decide;

leave:
    count_idle(-1, 0);
    work = shared;
#ifndef FORGET_THE_DEQUES
    count_own_calls();
#endif
    if :: work > 1 -> worker_rouse() :: else fi;
    atomic { work = 0; unlock() }
    goto serve
}

active proctype caller()
{
    byte i, left = OUTSIDE;
    do
    :: left > 0 -> lock(); atomic { left--; made++; shared++ }; worker_rouse(); unlock()
    :: else -> break
    od
}

/* Once nothing can move, every call must have ended. */
active proctype observer()
{
    timeout -> assert(ended == made)
}
