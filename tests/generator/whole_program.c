/* asyncgen check and asyncgen list. */
#include "generator/toolchain.h"

TEST(check_passes_a_sound_program_and_writes_nothing)
{
    use_fixtures("whole");
    ck_assert_str_eq(run_ok("asyncgen check -Werror mail.c main.c && ! ls | grep async").err, "");
}

TEST(check_finds_what_no_single_source_shows)
{
    use_fixtures("whole");
    run_ok("for source in *.c; do asyncgen -Werror -o gen $source || exit; done");
    assert_golden(assert_status(run("asyncgen check *.c"), 1).err,
                  "tests/generator/golden/check.txt");
}

TEST(werror_makes_a_warning_fail)
{
    write_file(
        "a.c",
        "/* @executor(\"idle\") @executor(\"found\") */\n#include <asyncrt.h>\n"
        "int main(void) { async_executor *e; return async_executor_find(\"found\", &e); }\n");
    const char *warnings = run_ok("asyncgen check a.c").err;
    assert_contains(warnings, "warning: nothing runs on the executor \"idle\"");
    assert_lacks(warnings, "the executor \"found\"");
    assert_contains(assert_status(run("asyncgen check -Werror a.c"), 1).err, "error: nothing runs");
}

static const char *const forms[][2] = {{"", "txt"}, {"--json", "json"}, {"--dot", "dot"}};

TEST_LOOP(list_shows_each_function, COUNT_OF(forms))
{
    use_fixtures("whole");
    assert_golden(
        run_ok("SOURCE_DATE_EPOCH=1901100000 asyncgen list %s mail.c main.c", forms[_i][0]).out,
        format_text("tests/generator/golden/list.%s", forms[_i][1]));
}

HEAVY_TEST(graphviz_draws_the_picture_with_the_names_as_they_are)
{
    use_fixtures("whole");
    assert_contains(run_ok("asyncgen list --dot mail.c main.c | dot -Tsvg").out,
                    ">a&quot;b\\&amp;<");
}
