/* The parts of check_unit(), one to a file. */
#ifndef ASYNCGEN_CHECK_RULES_H
#define ASYNCGEN_CHECK_RULES_H

#include "flow/flow.h"

void check_executors(source_unit *unit);
void check_jobs(source_unit *unit);
void check_events(source_unit *unit);

/** Reports a listener whose parameters are not its event's. */
void check_listener_fits(diagnostics *log, const event_listener *listener,
                         const declared_event *event);

/** Sets whether the function's calls can be stored, once its crossings are decided. */
void check_storage(source_unit *unit, annotated_function *function);

/** Follows check_storage(). */
void check_policies(source_unit *unit, const annotated_function *function);

/** Reports a function that cannot be stored, if it is durable or `executor`, which may be NULL,
 * persists. */
void require_storage(diagnostics *log, const annotated_function *function,
                     const declared_executor *executor);

/** Reports @move on a function whose arguments are used more than once, and says `why`. */
void refuse_moves(source_unit *unit, const annotated_function *function, const char *why);

/** Reports executors that have one name, or are both primary. */
void check_rivals(diagnostics *log, const GPtrArray *executors);

/** Reports those of the parser's errors that generated code depends on, and chooses the conditions
 * that it must test. Call it once all crossings are decided. */
void check_view(source_unit *unit);

/** Decides how each argument crosses threads, and reports each pointer left undecided. */
void check_arguments(source_unit *unit, const flow *bodies, annotated_function *function);

/** Sets what check_loans() needs of a function, which may be defined elsewhere. */
void describe_for_callers(const source_unit *unit, const flow *bodies,
                          annotated_function *function);

/** Reports each copy that the body keeps, frees, locks, writes to, or reads beyond. */
void check_copies(source_unit *unit, const flow *bodies, const annotated_function *function);

/** Checks a loop's signature and its reducer. */
void check_loop(source_unit *unit, annotated_function *loop);

/** Reports each way out of a function that leaves one of its groups open. */
void check_groups(source_unit *unit);

#endif
