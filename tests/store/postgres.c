/* PostgreSQL as it is deployed, and processes that might hold up the others. */
#include "store/depot.h"

#include <arpa/inet.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PRODUCER "ASYNC_STORE_CONSUME=false depot"
#define SESSIONS                                                                                   \
    "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'depot'"

static long number_in(const char *query)
{
    return strtol(run_sql(query), NULL, 10);
}

static void assert_calls_run(const char *command)
{
    depot running = serve(command);
    tell(running, "publish a.1; ship a.2");
    await_ran("a.1 a.2");
    close_depot(running);
    assert_no_errors();
}

/* ---- Servers and their URLs ---- */

HEAVY_TEST(a_url_may_have_an_at_sign_in_its_query)
{
    use_postgres();
    assert_calls_run("ASYNC_STORE=\"postgresql://${ASYNC_STORE#*@}?user=shop&password=" PASSWORD
                     "&application_name=me@example.org\" depot");
}

HEAVY_TEST(of_several_hosts_the_one_that_can_write_is_chosen)
{
    use_private_postgres();
    int port = free_port();
    run_ok(AWAIT UNPRIVILEGED
           "pg_basebackup -d $ASYNC_STORE -D server/standby -RN -c fast || exit\n" UNPRIVILEGED
           "pg_ctl -D server/standby -l server/standby.log "
           "-o \"-h 127.0.0.1 -p %d -k ''\" start",
           port);
    const char *hosts =
        format_text("ASYNC_STORE=${ASYNC_STORE%%@*}@127.0.0.1:%d,${ASYNC_STORE#*@}", port);
    run_result result =
        run("echo 'note a' | env %s " PRODUCER " && env %s asyncctl retry --all", hosts, hosts);
    run_ok(UNPRIVILEGED "pg_ctl -D server/standby -m immediate stop");
    assert_contains(assert_status(result, 0).out, "ok\n");
}

/* A stand-in takes the connection, and says no more than such a server does when it lets one in. */
TEST(a_server_that_is_too_old_is_refused)
{
    static const char welcome[] = "R\0\0\0\x08\0\0\0\0"
                                  "S\0\0\0\x19server_version\00011.22\0"
                                  "S\0\0\0\x17in_hot_standby\0off\0"
                                  "S\0\0\0\046default_transaction_read_only\0off\0"
                                  "Z\0\0\0\005I";
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    ck_assert(bind(listener, (struct sockaddr *)&address, size) == 0 && listen(listener, 1) == 0 &&
              getsockname(listener, (struct sockaddr *)&address, &size) == 0);

    use_sqlite(); /* for the PATH */
    depot caller =
        open_depot(format_text("ASYNC_STORE='postgresql://shop@127.0.0.1:%d/shop?sslmode=disable&"
                               "gssencmode=disable' " PRODUCER,
                               ntohs(address.sin_port)));
    begin_step(caller, "note a");
    int session = accept(listener, NULL, NULL);
    char greeting[1000];
    ck_assert_int_gt(read(session, greeting, sizeof greeting), 0);
    ck_assert_int_gt(write(session, welcome, sizeof welcome - 1), 0);
    ck_assert_str_eq(end_step(caller), "store failed");
    close_depot(caller);
    assert_contains(words_in("errors"), "PostgreSQL 12 or later");
}

HEAVY_TEST(a_database_may_publish_all_its_tables)
{
    use_postgres();
    run_sql("CREATE PUBLICATION everything FOR ALL TABLES");
    assert_calls_run("depot");
    depot next = serve("ASYNC_SWEEP_FIXED_DELAY=10ms ASYNC_CHARGE_CRON=@yearly depot-next");
    put("refresh stranded");
    AWAIT_THAT(number_from("grep -c sweep ran") >= 2);
    await_stats("total(.stranded) == 1");
    run_ok("for verb in pause resume retry delete; do "
           "asyncctl $verb --function depot.c:refresh || exit; done");
    close_depot(next);
    assert_lacks(words_in("errors"), "store failed");
}

HEAVY_TEST(a_role_needs_only_a_schema_of_its_own)
{
    use_postgres();
    run_sql("CREATE ROLE clerk LOGIN PASSWORD '" PASSWORD "'; CREATE SCHEMA AUTHORIZATION clerk");
    setenv("ASYNC_STORE", format_text("%s?user=clerk", getenv("ASYNC_STORE")), true);
    depot running = serve("ASYNC_SWEEP_FIXED_RATE=1d depot");
    await_ran("sweep");
    put("connect; join; sql BEGIN; publish a.1; ship a.2 delay=1; sql COMMIT");
    await_ran("sweep a.1 a.2");
    close_depot(running);
    assert_no_errors();
}

/* ---- What a process leaves in the server ---- */

HEAVY_TEST(commits_that_time_out_do_not_fill_the_server)
{
    use_private_postgres();
    put("note first");
    run_sql("ALTER SYSTEM SET synchronous_standby_names = 'absent'; SELECT pg_reload_conf()");
    depot caller = open_depot("ASYNC_STORE_TIMEOUT=100ms " PRODUCER);
    for (int failures = 0; failures < 10;)
        failures += strcmp(ask(caller, "note lost"), "ok") != 0;
    AWAIT_THAT(number_in("SELECT count(*) " SESSIONS) <= 2);
    close_depot(caller);
}

HEAVY_TEST(daemon_leaves_no_session_behind)
{
    if (strstr(sanitizer_flags, "thread")) /* which lets no forked child start a thread */
        return;
    use_postgres();
    depot running = serve("depot");
    give_a_chance(running);
    AWAIT_THAT(number_in("SELECT count(*) " SESSIONS " AND query LIKE '%LISTEN%'") > 0);
    const char *sessions = run_sql("SELECT string_agg(pid::text, ',') " SESSIONS);
    tell(running, "daemon; start");
    await_rows(format_text("SELECT count(*) " SESSIONS " AND pid IN (%s)", sessions), "0\n");
    put("note after");
    await_ran("after");
    close_depot(running);
}

/* A consumer that holds the one row may want the others next, and the two would deadlock. */
HEAVY_TEST(asyncctl_holds_no_row_while_it_waits_for_one)
{
    use_postgres();
    put("note a; note b; note c");
    depot locker = open_depot("depot");
    tell(locker, "connect; sql BEGIN; sql SELECT FROM async_calls WHERE id = 2 FOR UPDATE");
    run_ok("asyncctl cancel --function depot.c:note >cancelled 2>&1 &");
    await_rows("SELECT count(*) FROM pg_stat_activity"
               " WHERE datname = current_database() AND wait_event_type = 'Lock'",
               "1\n");
    tell(locker, "sql SELECT FROM async_calls FOR UPDATE NOWAIT; sql COMMIT");
    await_lines("cancelled", 1);
    ck_assert_str_eq(words_in("cancelled"), "cancelled 3");
    close_depot(locker);
}

/* ---- Stopped processes ----
 * A lock on the table picks the moment. The call is too large for a socket's buffers, so the server
 * is then left in the middle of sending or receiving it. */

#define LARGE_CALL "publish a.large size=15000000"

static depot lock_calls(void)
{
    depot locker = open_depot("PGAPPNAME=locker depot");
    tell(locker, "connect; sql BEGIN; sql LOCK async_calls");
    return locker;
}

static void stop_at_the_lock(depot victim, depot locker)
{
    AWAIT_THAT(number_in("SELECT count(*) " SESSIONS " AND wait_event_type = 'Lock'") > 0);
    kill(victim.process, SIGSTOP);
    tell(locker, "sql COMMIT");
    close_depot(locker);
}

HEAVY_TEST(a_consumer_that_is_stopped_in_a_claim_holds_up_no_other)
{
    use_postgres();
    put(LARGE_CALL "; ship a.behind");
    run_ok("asyncctl pause --function depot.c:publish");
    depot victim = serve("depot");
    give_a_chance(victim);
    depot locker = lock_calls();
    tell(locker, "sql DELETE FROM async_paused");
    stop_at_the_lock(victim, locker);

    depot running = serve("ASYNC_STORE_LEASE=10s depot"); /* time to read the call */
    give_a_chance(running);
    await_ran("a.large a.behind");
    close_depot(running);
    kill_depot(victim);
}

HEAVY_TEST(a_producer_that_is_stopped_in_a_call_holds_up_no_other)
{
    use_postgres();
    put("note first");
    depot victim = open_depot(PRODUCER), locker = lock_calls();
    begin_step(victim, LARGE_CALL);
    stop_at_the_lock(victim, locker);

    depot running = serve("ASYNC_SWEEP_FIXED_RATE=1d depot");
    tell(running, "publish a.small; ship a.last");
    await_begun("a.last");
    await_begun("sweep");
    close_depot(running);
    kill_depot(victim);
    assert_lacks(words_in("began"), "a.large");
    assert_no_errors();
}

/* ---- Load ---- */

#define NOTE_STATEMENT_SIZES                                                                       \
    "CREATE TABLE sizes (rows bigint);"                                                            \
    "CREATE FUNCTION note_size() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN"                     \
    " INSERT INTO sizes SELECT count(*) FROM changed; RETURN NULL; END $$;"                        \
    "CREATE TRIGGER updates AFTER UPDATE ON async_calls REFERENCING OLD TABLE AS changed"          \
    " EXECUTE FUNCTION note_size();"                                                               \
    "CREATE TRIGGER deletes AFTER DELETE ON async_calls REFERENCING OLD TABLE AS changed"          \
    " EXECUTE FUNCTION note_size();"

static const char *const floods[] = {"note a delay=1", "ship a", "refresh a", "publish a delay=1"};

HEAVY_TEST_LOOP(no_statement_changes_a_whole_backlog, COUNT_OF(floods))
{
    enum { BACKLOG = 20000 };
    use_postgres();
    put(floods[_i]);
    const char *columns =
        run_sql("SELECT string_agg(attname, ',') FROM pg_attribute WHERE attrelid "
                "= 'async_calls'::regclass AND attnum > 1 AND NOT attisdropped");
    run_sql(format_text("INSERT INTO async_calls (%s) SELECT %s FROM async_calls, "
                        "generate_series(2, %d);" NOTE_STATEMENT_SIZES,
                        columns, columns, BACKLOG));
    depot running = serve("depot");
    await_begun("a");
    close_depot(running);
    ck_assert_int_le(number_in("SELECT max(rows) FROM sizes"), BACKLOG / 4);
    assert_no_errors();
}

/* Each kind of step has its statements planned, and then runs again beside a backlog. */
HEAVY_TEST(plans_for_an_empty_queue_do_not_read_a_backlog)
{
    enum { BACKLOG = 20000 };
    use_postgres();
    put("note held batch=held delay=3600000");
    run_sql("ALTER TABLE async_calls SET (autovacuum_enabled = off)");
    run_sql("VACUUM ANALYZE");
    depot running = serve("ASYNC_WORK_CORE=1 depot");
    for (int round = 1; round <= 2; round++) {
        tell(running, "ship a.1 batch=b delay=1; publish a.2 after=b; hourly h; single s");
        await_lines("ran", 4 * round);
        if (round == 1)
            run_sql(format_text(
                "BEGIN; LOCK async_calls;"
                "WITH held AS MATERIALIZED (SELECT * FROM async_calls WHERE id = 1)"
                "INSERT INTO async_calls (function, signature, arguments, due, batch, after_batch,"
                "  state) SELECT function, signature, arguments, due, 'later', batch,"
                "  CASE n %% 2 WHEN 0 THEN 'blocked' ELSE 'delayed' END"
                " FROM held, generate_series(1, %d) AS n; COMMIT",
                BACKLOG));
    }
    close_depot(running);
    await_rows("SELECT count(*) " SESSIONS, "0\n");
    ck_assert_int_lt(number_in("SELECT sum(idx_tup_read) FROM pg_stat_user_indexes"
                               " WHERE relname = 'async_calls'"),
                     BACKLOG / 2);
    assert_no_errors();
}

HEAVY_TEST(processes_that_share_jobs_and_lines_do_not_deadlock)
{
    use_postgres();
    depot running[3];
    for (int i = 0; i < COUNT_OF(running); i++)
        running[i] = serve("ASYNC_SWEEP_FIXED_RATE=5ms ASYNC_AUDIT_FIXED_DELAY=5ms "
                           "ASYNC_REPORT_CRON='* * * * * *' ASYNC_BILL_CRON='* * * * * *' depot");
    static const char *const steps[] = {"publish a times=5", "refresh b times=5", "ship a"};
    for (int round = 0; number_from("grep -c report ran") < 3; round++) {
        for (int i = 0; i < COUNT_OF(running); i++)
            begin_step(running[i], steps[(round + i) % COUNT_OF(steps)]);
        for (int i = 0; i < COUNT_OF(running); i++)
            ck_assert_str_eq(end_step(running[i]), "ok");
    }
    for (int i = 0; i < COUNT_OF(running); i++)
        close_depot(running[i]);
    await_rows("SELECT count(*) " SESSIONS, "0\n");
    ck_assert_int_eq(
        number_in("SELECT deadlocks FROM pg_stat_database WHERE datname = current_database()"), 0);
    assert_no_errors();
}
