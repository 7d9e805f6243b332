/* A few histories on each backend; `make histories` plays many. */
#include "support/test.h"

#define HISTORIAN "$BUILD_DIR/tests/historian"

TEST(histories_keep_the_rules_in_memory)
{
    run_ok(HISTORIAN " memory 1 6 6");
}

TEST(histories_keep_the_rules_in_the_test_mode)
{
    run_ok(HISTORIAN " test 1 6 2");
}

TEST(a_history_that_breaks_a_rule_fails)
{
    run_result played = run("TMPDIR=$PWD ASYNC_BOOK_BACKOFF=0ms " HISTORIAN " test 1 4 2");
    assert_contains(assert_status(played, 1).out, "breaks waits_out_a_backoff_or_snooze");
}

TEST(histories_keep_the_rules_in_sqlite)
{
    run_ok(HISTORIAN " sqlite 1 6 6");
}

HEAVY_TEST(histories_keep_the_rules_in_postgres)
{
    run_ok("sh $SOURCE_DIR/tests/histories/with-postgres.sh " HISTORIAN " postgres 1 18 6");
}
