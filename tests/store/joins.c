/* The program's own connection: what it may be doing, and what its transactions may hold up. */
#include "store/depot.h"

#include <stdlib.h>

#define PRODUCER "ASYNC_STORE_CONSUME=false depot"

/* ---- SQLite ---- */

#define ORDERS                                                                                     \
    "sql CREATE TABLE orders (function, label, is_sent); "                                         \
    "sql INSERT INTO orders VALUES ('ship', 'a.1', 0), ('publish', 'a.2 size=200000', 0)"

static const char *const loops[] = {
    "sql BEGIN IMMEDIATE; each UPDATE orders SET is_sent = 1 RETURNING function, label; sql COMMIT",
    "sql BEGIN IMMEDIATE; each SELECT function, label FROM orders; sql COMMIT",
    "each DELETE FROM orders RETURNING function, label",
    "each SELECT function, label FROM orders",
};

TEST_LOOP(a_joined_call_works_in_the_middle_of_a_statement, COUNT_OF(loops))
{
    use_sqlite();
    put(format_text("connect; join; " ORDERS "; %s", loops[_i]));
    depot running = serve("depot");
    await_ran("a.1 a.2");
    close_depot(running);
    assert_no_errors();
}

TEST(a_joined_call_writes_as_little_whatever_came_before)
{
    use_sqlite();
    depot caller = open_depot(PRODUCER);
    tell(caller, "connect; join; sql CREATE TABLE many (n); sql BEGIN IMMEDIATE; "
                 "sql WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers "
                 "WHERE n < 5000) INSERT INTO many SELECT n FROM numbers; publish a");
    ck_assert_int_lt(strtol(ask(caller, "writes"), NULL, 10), 5010);
    ck_assert_str_eq(ask(caller, "rowid"), "5000");
    close_depot(caller);
}

/* The program has SQLite inside, and the store is a shared library that was linked to the system's.
 * Unless the program hides its copy, that one serves both. */
HEAVY_TEST_LOOP(a_connection_from_a_second_copy_of_sqlite_cannot_join, 2)
{
    use_sqlite();
    run_ok("$CC $SANITIZER_FLAGS -pthread \"$BUILD_DIR\"/tests/depot.o -L\"$BUILD_DIR\"/lib "
           "-Wl,-rpath,\"$BUILD_DIR\"/lib -lasyncrt-sqlite -lasyncrt-postgres -lasyncrt -lpq "
           "-l:libsqlite3.a -lm %s -o own",
           _i ? "-Wl,--exclude-libs,libsqlite3.a" : "-rdynamic");
    depot own = serve("./own");
    tell(own, "connect");
    ck_assert_str_eq(ask(own, "join"), _i ? "invalid" : "ok");
    close_depot(own);
    if (_i)
        assert_contains(words_in("errors"), "SQLite");
}

/* ---- Both stores ---- */

STORE_TEST(no_call_is_lost_to_an_equal_one_that_is_rolled_back)
{
    put("connect; join; sql BEGIN; refresh a.1; sql SAVEPOINT s; publish b.1; sql ROLLBACK TO s; "
        "publish b.2; sql COMMIT; sql BEGIN; refresh c.1; sql ROLLBACK; refresh c.2");
    depot running = serve("ASYNC_WORK_CORE=1 depot");
    await_ran("a.1 b.2 c.2");
    close_depot(running);
}

/* ---- PostgreSQL ---- */

static const char *const isolations[] = {"READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"};

static depot begin_transaction(const char *isolation)
{
    depot caller = open_depot(PRODUCER);
    tell(caller,
         format_text("connect; join; sql BEGIN ISOLATION LEVEL %s; sql SELECT 1", isolation));
    return caller;
}

HEAVY_TEST_LOOP(an_open_transaction_holds_up_no_other_call, COUNT_OF(isolations))
{
    use_postgres();
    set_flags("hold-a.1");
    put("publish a.1; refresh b.1");
    depot first = begin_transaction(isolations[_i]), second = begin_transaction(isolations[_i]);
    tell(first, "publish a.open; refresh b.open");
    tell(second, "refresh b.open; publish a.open");

    depot running = serve("depot");
    await_ran("b.1");
    await_begun("a.1");
    tell(first, "publish a.open; refresh b.open");
    clear_flags("hold-a.1");
    await_ran("b.1 a.1");
    tell(running, "publish a.2");
    await_ran("b.1 a.1 a.2");
    tell(running, "refresh b.2");
    await_drained();

    tell(second, "publish a.open; sql COMMIT");
    tell(first, "sql COMMIT");
    await_begun("a.open");
    await_begun("b.open");
    await_drained();
    close_depot(first);
    close_depot(second);
    close_depot(running);
    assert_no_errors();
}

HEAVY_TEST(a_call_that_commits_late_does_not_overlap_its_line)
{
    use_postgres();
    set_flags("hold-a.2");
    depot running = serve("depot"), slow = begin_transaction(isolations[0]);
    tell(slow, "ship a.1");
    tell(running, "ship a.2");
    await_begun("a.2");
    tell(slow, "sql COMMIT");
    give_a_chance(running);
    clear_flags("hold-a.2");
    await_ran("a.2 a.1");
    close_depot(slow);
    close_depot(running);
    assert_no_errors();
}

/* The earlier call has begun before the later one's changes can be seen. */
HEAVY_TEST(a_call_that_commits_late_still_runs_after_an_equal_one)
{
    use_postgres();
    depot running = serve("depot"), slow = begin_transaction(isolations[0]);
    tell(slow, "refresh a.1");
    tell(running, "refresh a.2");
    await_ran("a.2");
    tell(slow, "sql COMMIT");
    await_ran("a.2 a.1");
    close_depot(slow);
    close_depot(running);
}

HEAVY_TEST(a_database_that_was_restored_can_be_joined)
{
    use_postgres();
    depot caller = open_depot(PRODUCER);
    tell(caller, "connect; join; ship a.1");
    run_ok("name=${ASYNC_STORE##*/}; pg_dump $ASYNC_STORE >dump && "
           "psql -X ${ASYNC_STORE%%/*}/postgres -c \"DROP DATABASE $name (FORCE)\" "
           "-c \"CREATE DATABASE $name\" && psql -Xf dump $ASYNC_STORE");
    tell(caller, "connect; join; sql BEGIN; ship a.2; sql COMMIT");
    close_depot(caller);
    depot running = serve("depot");
    await_ran("a.1 a.2");
    close_depot(running);
}
