/* Whatever a store of schema 2 holds runs after the upgrade.
 *
 * The fixtures are dumps of what the last release with that schema wrote for depot, and must never
 * change. By their labels, they hold:
 *
 *   a.1 running, a.2 and a.3 in line, a.4 not looked at yet, a.5 delayed by an hour
 *   r.1 resting for an hour before its last attempt, r.2 in line
 *   d.1 dead, d.2 not looked at yet
 *   u.1 to u.3 not looked at yet; u.4 has merged into u.3, and m.2 into m.1
 *   later     @unique, and delayed by an hour
 *   paused    of the paused function `limited`
 *   timed     with a timeout of 50 ms
 *   context   with the request r7
 *   sweep, audit   a rate and a delay of a day; each has just run, and its next run is stored
 *   report    a cron job with three runs that no process has taken
 *   bill      a yearly cron job that last fired in 2020 */
#include "store/depot.h"

#include <string.h>

enum { MINUTE = 60, HOUR = 60 * MINUTE, DUMPED_AT = 1798907926 };

#define DAILY_JOBS "ASYNC_SWEEP_FIXED_RATE=1d ASYNC_AUDIT_FIXED_DELAY=1d "

/* Loads the dump as if it had been made `age` seconds ago. */
static void load_dump(int age)
{
    run_sql(read_file(format_text("%s/tests/store/fixtures/%s-2.sql", source_dir,
                                  is_postgres() ? "postgres" : "sqlite")));
    long seconds = time(NULL) - age - DUMPED_AT;
    const char *shift = format_text("%ld * %s", seconds, is_postgres() ? "interval '1 s'" : "1000");
    run_sql(format_text("UPDATE async_calls SET created = created + %s, due = due + %s;"
                        "UPDATE async_jobs SET next = next + %s;"
                        "UPDATE async_firings SET firing = firing + %ld WHERE firing > %d",
                        shift, shift, shift, seconds, DUMPED_AT - HOUR));
}

/* Returns those of the calls that have run whose labels match, in their order. */
static const char *ran_of(const char *pattern)
{
    run("grep -E '^(%s)' ran >chosen", pattern);
    return words_in("chosen");
}

static void await_ran_of(const char *pattern, const char *labels)
{
    AWAIT_THAT(strlen(ran_of(pattern)) >= strlen(labels));
    ck_assert_str_eq(ran_of(pattern), labels);
}

/* ---- Calls ---- */

STORE_TEST(lines_of_schema_2_go_on_in_order)
{
    load_dump(MINUTE);
    depot first = open_depot("depot"), second = open_depot("depot");
    begin_step(first, "start");
    tell(second, "start; ship a.6; ship r.3; ship u.5");
    ck_assert_str_eq(end_step(first), "ok");
    await_ran_of("a\\.", "a.1 a.2 a.3 a.4 a.6");
    await_ran_of("u\\.", "u.1 u.2 u.3 u.5");
    await_ran_of("d\\.", "d.2");
    give_a_chance(first);
    ck_assert_str_eq(ran_of("r\\."), "");
    close_depot(first);
    close_depot(second);

    ck_assert(set_store_clock(HOUR));
    run_ok("asyncctl retry --state dead");
    depot third = serve("depot");
    await_ran_of("r\\.", "r.1 r.2 r.3");
    await_ran_of("a\\.", "a.1 a.2 a.3 a.4 a.6 a.5");
    await_ran_of("d\\.", "d.2 d.1");
    close_depot(third);
    assert_no_errors();
}

STORE_TEST(lines_of_schema_2_hold_up_a_release_with_other_names)
{
    load_dump(2 * HOUR);
    set_flags("hold-a.1 fail-r.1");
    depot next = serve("depot-next");
    await_begun("a.1");
    await_ran_of("r\\.", "r.2"); /* so r.1 had only one attempt left */
    tell(next, "dispatch a.6");
    give_a_chance(next);
    ck_assert_str_eq(ran_of("a\\."), "");
    clear_flags("hold-a.1");
    await_ran_of("a\\.", "a.1 a.2 a.3 a.4 a.5 a.6");
    close_depot(next);
    assert_lacks(words_in("errors"), "overlaps");
}

STORE_TEST(calls_of_schema_2_keep_their_delay_pause_context_and_timeout)
{
    load_dump(MINUTE);
    set_flags("hold-timed");
    depot running = serve("depot");
    await_ran_of("context", "context@r7");
    AWAIT_THAT(strstr(words_in("errors"), "label=\"timed\"): it ran past its timeout"));
    await_ran_of("m\\.", "m.1");
    give_a_chance(running);
    ck_assert_str_eq(ran_of("later|paused|m\\."), "m.1");

    run_ok("asyncctl resume --function depot.c:limited");
    await_ran_of("paused", "paused");
    close_depot(running);
    ck_assert(set_store_clock(HOUR));
    running = serve("depot");
    await_ran_of("later|paused", "paused later");
    close_depot(running);
}

/* ---- Jobs ---- */

static void assert_jobs_run(const char *settings, const char *jobs)
{
    for (int restart = 0; restart < 2; restart++) {
        depot running = serve(format_text("%s depot", settings));
        AWAIT_THAT(strlen(ran_of("sweep|audit|report|bill")) >= strlen(jobs));
        give_a_chance(running);
        close_depot(running);
    }
    run("grep -E 'sweep|audit|report|bill' began | sort >jobs");
    ck_assert_str_eq(words_in("jobs"), jobs);
    assert_no_errors();
}

STORE_TEST(jobs_of_schema_2_wait_for_their_time)
{
    load_dump(23 * HOUR);
    assert_jobs_run(DAILY_JOBS, "");
}

STORE_TEST(a_run_that_schema_2_stored_ahead_happens_once)
{
    load_dump(25 * HOUR);
    assert_jobs_run(DAILY_JOBS, "audit sweep");
}

STORE_TEST(firings_that_schema_2_missed_become_one_run_and_those_that_it_stored_all_run)
{
    load_dump(MINUTE);
    assert_jobs_run("ASYNC_BILL_CRON=@yearly ASYNC_BILL_ZONE=UTC ASYNC_REPORT_CRON=@yearly",
                    "bill report report report");
}

STORE_TEST(runs_that_schema_2_stored_do_not_start_a_disabled_job)
{
    load_dump(25 * HOUR);
    assert_jobs_run("", "");
}

/* ---- Programs that do not fit the schema ---- */

STORE_TEST(asyncctl_refuses_schema_2_and_leaves_it_so)
{
    load_dump(MINUTE);
    const char *everything = "SELECT * FROM async_calls, async_schema ORDER BY id";
    const char *before = run_sql(everything);
    assert_contains(assert_status(run("asyncctl delete --all"), 1).err, "migrates it");
    ck_assert_str_eq(run_sql(everything), before);
}

/* That is how a process of schema 2 stores a call in line, or a delayed one. */
STORE_TEST(rows_in_the_old_form_are_refused_after_the_upgrade)
{
#define OLD_INSERT(marks)                                                                          \
    "sql INSERT INTO async_calls (function, signature, arguments, state, created, due, waits, "    \
    "turn) SELECT function, signature, arguments, state, created, due, " marks                     \
    " FROM async_calls LIMIT 1"
    load_dump(MINUTE);
    depot old = open_depot("depot");
    tell(old, "connect; " OLD_INSERT("false, 2"));
    put("note migrates");
    ck_assert_str_ne(ask(old, OLD_INSERT("false, 2")), "ok");
    ck_assert_str_ne(ask(old, OLD_INSERT("true, 0")), "ok");
    close_depot(old);
}
