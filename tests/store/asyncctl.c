#include "store/stores.h"

#define WITHOUT_TIMES " | sed -E 's/[0-9-]{10}T[0-9:]{8}Z/0000-00-00T00:00:00Z/g'"

STORE_TEST(asyncctl_prints_tables_and_json)
{
    run_ok("shop start charge:9 await:3 && shop note:1:3");
    assert_golden(run_ok("for words in list 'list --state dead --json' 'list --function note' "
                         "'show 2' 'show 2 --json'; do echo \"\\$ $words\"; asyncctl $words; "
                         "done" WITHOUT_TIMES)
                      .out,
                  "tests/store/golden/asyncctl.txt");
}

STORE_TEST(asyncctl_changes_only_the_chosen_calls)
{
    run_ok("shop start charge:9 await:3 && shop note:1:4");
    ck_assert_str_eq(run_ok("asyncctl delete --function \"' OR 1=1 --\"").out, "deleted 0\n");
    ck_assert_str_eq(run_ok("asyncctl delete 2").out, "deleted 1\n");
    assert_contains(assert_status(run("asyncctl delete 2"), 1).err, "there is no call 2");
    ck_assert_str_eq(run_ok("asyncctl retry --state dead --json").out, "{\"retried\": 1}\n");
    ck_assert_str_eq(run_ok("asyncctl delete --function note").out, "deleted 2\n");
    ck_assert_str_eq(run_sql("SELECT id, state, attempts FROM async_calls"), "1|pending|0\n");
}

TEST(asyncctl_refuses_mistakes_and_creates_nothing)
{
    use_sqlite();
    assert_contains(assert_status(run("asyncctl delete"), 2).err, "choose the calls");
    assert_contains(assert_status(run("asyncctl list --state gone"), 2).err, "a state is");
    assert_contains(assert_status(run("asyncctl list"), 1).err, "No such file");
    ck_assert(!file_exists("calls.db"));
}
