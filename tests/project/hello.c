/* samples/hello, which is also the README's example and `make demo`. */
#include "project/hello.h"
#include "support/test.h"

TEST(hello_shows_each_kind_of_call_by_thread)
{
    run_result hello = run_ok("\"$BUILD_DIR\"/samples/hello");
    ck_assert_str_eq(hello.out, HELLO_OUTPUT);
    ck_assert_str_eq(hello.err, "");
}

TEST(the_readme_shows_hello_and_its_output)
{
    const char *readme = read_file(format_text("%s/README.md", source_dir));
    const char *files[] = {"mail.h", "mail.c", "main.c"};
    for (int i = 0; i < COUNT_OF(files); i++) {
        const char *text = read_file(format_text("%s/samples/hello/%s", source_dir, files[i]));
        assert_contains(readme, format_text("```c\n%s```\n", text));
    }
    assert_contains(readme, "```text\n" HELLO_OUTPUT "```\n");
}
