#include "support/test.h"

#define SIMULATOR "\"$BUILD_DIR/tests/simulator\""

TEST(the_first_seeds_keep_the_rules)
{
    run_ok(SIMULATOR " --seeds %d", *sanitizer_flags ? 300 : 1500);
}

TEST_LOOP(a_seed_repeats_its_run, 10)
{
    run_result first = run(SIMULATOR " --show %d", _i + 1);
    run_result second = run("PADDING=moves-the-stack " SIMULATOR " --show %d", _i + 1);
    assert_contains(first.out, "History");
    ck_assert_str_eq(first.out, second.out);
}
