/* What the build says about stores. */
#include "support/test.h"

static const char *link_errors(const char *executor, const char *function)
{
    write_file(
        "pool.c",
        format_text("/* @executor(\"pool\", %s) */\nint main(void) { return 0; }\n", executor));
    write_file("call.c", function);
    run_ok("asyncgen -o gen pool.c call.c");
    return run("$CC $RUNTIME_CFLAGS -Igen gen/*.c $RUNTIME_LIBS").err;
}

TEST(only_a_program_that_stores_calls_needs_a_store)
{
    const char *plain = "/* @async(\"pool\") */ void f(void) {}\n";
    const char *durable = "/* @async(\"pool\") @durable */ void f(void) {}\n";
    ck_assert_str_eq(link_errors("core = 1", plain), "");
    assert_contains(link_errors("core = 1", durable), "needs_libasyncrt_sqlite");
    assert_contains(link_errors("reject = persist", plain), "needs_libasyncrt_sqlite");
}

TEST(a_call_that_cannot_be_stored_does_not_link_with_a_pool_that_persists)
{
    const char *shares = "/* @async(\"pool\") @share(p) */ void f(int *p) { *p = 0; }\n";
    ck_assert_str_eq(link_errors("core = 1", shares), "");
    assert_contains(link_errors("reject = persist", shares), "what_cannot_be_stored");
}
