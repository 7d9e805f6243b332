/* Checks every interleaving of tests/model/pool.pml. */
#include "support/test.h"

static const char *verify(const char *options)
{
    return run_ok("spin -a %s \"$SOURCE_DIR\"/tests/model/pool.pml && $CC -w -O1 -DSAFETY pan.c -o "
                  "pan && "
                  "./pan -E -m1000000 -w24",
                  options)
        .out;
}

static const char *const shapes[] = {
    "-DEXPIRES=false -DQUEUE=0", "-DEXPIRES=true -DQUEUE=1", "-DEXPIRES=true -DQUEUE=0",
    "-DEXPIRES=false -DWORKERS=3 -DCALLERS=1 -DCALLS_EACH=6 -DQUEUE=2"};

HEAVY_TEST_LOOP(no_interleaving_strands_a_call_or_a_caller, COUNT_OF(shapes))
{
    const char *report = verify(shapes[_i]);
    assert_contains(report, "errors: 0");
    assert_lacks(report, "too small");
    assert_lacks(report, "Search not completed");
}

static const char *const mistakes[] = {"-DFORGET_THE_NEXT -DQUEUE=1 -DCALLERS=1 -DCALLS_EACH=4",
                                       "-DFORGET_TO_LOOK_AGAIN -DQUEUE=0"};

HEAVY_TEST_LOOP(the_model_notices_a_mistake, COUNT_OF(mistakes))
{
    assert_contains(verify(format_text("-DEXPIRES=false %s", mistakes[_i])), "assertion violated");
}
