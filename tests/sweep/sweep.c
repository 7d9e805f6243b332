#include "sweep/sweep.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NOTHING_FAILED = 7, HANG_SECONDS = 60 };

static atomic_int errors;
static _Thread_local int unclaimed_errors;

void give_up(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: not true: %s\n", file, line, condition);
    _Exit(1);
}

bool succeeded(async_status status)
{
    REQUIRE(status == ASYNC_OK || status == ASYNC_REJECTED ||
            (faults_have_struck() && (status == ASYNC_NO_MEMORY || status == ASYNC_STORE_FAILED)));
    return status == ASYNC_OK;
}

async_status finish(async_future *future)
{
    async_status status = async_wait(future);
    async_release(future);
    return status;
}

static void count_error(const async_error *error, void *context)
{
    (void)context;
    REQUIRE(error->status != ASYNC_OK && error->message[0] != '\0');
    errors++;
    unclaimed_errors++;
}

bool was_accepted(void)
{
    bool is_accepted = succeeded(async_last_status());
    REQUIRE(is_accepted || unclaimed_errors > 0);
    unclaimed_errors = 0;
    return is_accepted;
}

int errors_told(void)
{
    return errors;
}

static _Noreturn void run_trial(scenario swept, fault planned)
{
    signal(SIGALRM, SIG_DFL);
    alarm(HANG_SECONDS);
    async_set_error_handler(count_error, NULL);
    faults_begin(planned);
    swept.run();
    REQUIRE(async_shutdown() == ASYNC_OK);
    faults_end();
    if (swept.check)
        swept.check();
    exit(faults_have_struck() ? 0 : NOTHING_FAILED);
}

void sweep(scenario swept, fault first)
{
    for (fault planned = first;; planned.skipped++) {
        fflush(NULL);
        pid_t trial = fork();
        if (trial == 0)
            run_trial(swept, planned);
        int status;
        ck_assert_int_eq(waitpid(trial, &status, 0), trial);
        ck_assert_msg(WIFEXITED(status), "request %ld failed: %s", planned.skipped,
                      WTERMSIG(status) == SIGALRM ? "it hangs" : strsignal(WTERMSIG(status)));
        ck_assert_msg(WEXITSTATUS(status) == 0 || WEXITSTATUS(status) == NOTHING_FAILED,
                      "request %ld failed: see above", planned.skipped);
        if (swept.review)
            swept.review();
        if (WEXITSTATUS(status) == NOTHING_FAILED) {
            ck_assert_int_gt(planned.skipped, first.skipped);
            if (getenv("SHOW_TRIALS"))
                printf("%s: %ld trials\n", tcase_name(), planned.skipped);
            return;
        }
    }
}
