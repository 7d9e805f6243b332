/* @serial: the calls of one executor with equal keys form a line. Its first call holds the key,
 * also between its attempts and while it follows a future, and hands it on as it ends. */
#ifndef ASYNCRT_CALL_LINE_H
#define ASYNCRT_CALL_LINE_H

#include "call/permit.h"

/** Takes over a key whose realm is the call's executor. */
void line_set_key(gated_call *self, call_key *key);

/** Tells its line of a call that will join it after a delay. */
void line_expect(gated_call *self);

/** For a call that has yet to join its line, now or after a delay: returns whether it would come
 * right behind `other` there. It does for any, if it has no line. */
bool line_ends_with(gated_call *self, const gated_call *other, bool is_delayed);

/** Asks for the key, unless the call has it or needs none. */
permit_answer line_join(gated_call *self);

/** Gives up the key, and has `later` move the next call on. */
void line_leave(gated_call *self, agenda *later);

/** For a call that shutdown stores: those behind it are stored too, and so keep their order. */
void line_close(gated_call *self);

/* ---- For any thread ---- */

/** If the call is held for its key, takes it with the runner's reference, and returns true. */
bool line_take_held(gated_call *self);

/** If the call is held for its key, visits the call that has it. */
void line_visit_blockers(gated_call *self, blocker_visitor *visit, void *context);

void lines_visit_held(const async_executor *executor, hold_visitor *visit, void *context);

void lines_fork(fork_stage stage);

#endif
