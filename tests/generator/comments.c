/* What a person meant as an annotation takes effect or gets a message, and prose does neither. */
#include "generator/toolchain.h"

#include <stdlib.h>
#include <string.h>

/* Each stands before a function of its own. */
static const char *write_functions(const char *const *comments, int count)
{
    const char *source = "/* @executor(\"mail\") */\n/* @executor(\"other\", primary) */\n";
    for (int i = 0; i < count; i++)
        source = format_text("%s%s\nvoid f%d(int event, int mode) {}\n", source, comments[i], i);
    write_file("a.c", source);
    return source;
}

static const char *const meant[] = {
    "/* Sends the mail. @async(\"mail\") */",
    "/* Sends the mail (at last!) @async(\"mail\") */",
    "/* Sends the mail\n * @async(\"mail\") */",
    "/* @async(\"mail\") because SMTP is slow. */",
    "/* @async(\"mail\")\n * is what we want */",
    "/** @brief Sends.\n * @param event whom to send it to\n * @async(\"mail\")\n */",
    "/** @internal @since(1.2) @async(\"mail\") */",
    "/*\xC2\xA0@async(\"mail\")\xC2\xA0*/",
    "/*\xA0@async\xA0(\"mail\") */",
    "//\xE3\x80\x80\xE2\x80\x8B@async(\"mail\")",
    "/* @async\xEF\xBC\x88\"mail\"\xEF\xBC\x89 */",
    "/* \xEF\xBC\xA0\x61sync\xEF\xBC\x88\xE2\x80\x9Cmail\xE2\x80\x9D\xEF\xBC\x89 */",
    "/* \xE5\x8F\x91\xE9\x80\x81\xE3\x80\x82@async(\"mail\") */",
    "/* @async\n * (\"mail\") */",
    "// @async\n// (\n// \"mail\")",
    "/* Uses `@async`, as in\n * @code\n * @async(\"other\")\n * @endcode\n * @async(\"mail\") */",
    "/* @async(\"mail\")\n * The callback looks like\n * void done(int status); */",
    "/* @async(\"mail\")\n * static helper for flush() */",
    "/* See https://example.org/a/*b. The ` is a tick.\n * @async(\"mail\") */",
    "/* See `a'.\n * @async(\"mail\")\n * And `b'. */",
    "/* Threads:\n *   @async(\"mail\") */",
    "    /* Sends.\n     *\n     * @async(\"mail\") */",
    "/* @ async(\"mail\") */",
    "/** \\async(\"mail\") */",
};

TEST(an_annotation_takes_effect_wherever_it_is_clearly_meant)
{
    write_functions(meant, COUNT_OF(meant));
    run_result result = run_ok("asyncgen list a.c");
    ck_assert_str_eq(result.err, "");
    for (int i = 0; i < COUNT_OF(meant); i++) {
        const char *row = strstr(result.out, format_text("\nf%d ", i));
        ck_assert_msg(row, "no effect: %s", meant[i]);
        assert_contains(format_text("%.*s", (int)strcspn(row + 1, "\n"), row), " mail ");
    }
}

TEST(a_remark_may_follow_an_annotation_without_arguments)
{
    static const char *const remarks[] = {
        "/* @async - sends the mail */",
        "/* @async Sends the mail. */",
        "/* @async\n * sends the mail */",
        "/* @async\n * (see below) */",
        "/* @async \xE5\x8F\x91\xE9\x80\x81 */",
        "/* Sends the mail. @async */",
        "/* Sends the mail. @async - SMTP is slow */",
        "/* @async, @retry; */",
        "/* @async. Slow. */",
    };
    write_functions(remarks, COUNT_OF(remarks));
    ck_assert_int_eq(
        strtol(run_ok("asyncgen list -Werror a.c | grep -v @ | grep -c '^f'").out, NULL, 10),
        COUNT_OF(remarks));
}

static const char *const prose[] = {
    "/* It must not be\n * @async. */",
    "/* This must not be @async. */",
    "/* See @copy(p) for buffers, and mail ops@async.example. */",
    "/* Write `@async(\"mail\")` or \"@async\" above it. */",
    "/* For example:\n *\n *     @async(\"mail\")\n *     @retry\n *\n * That is all. */",
    "/* Usage:\n *   @async(\"mail\")\n */",
    "/* Later:\n *\n *     @async\n */",
    "/* Mark slow ones, e.g. @async. */",
    "/** @code\n * @async(\"mail\")\n * @endcode */",
    "/// ```c\n/// @executor(\"more\")\n/// @async\n/// ```",
    "/* <pre>\n@async\n</pre> */",
    "/* Like this:\n * // @async(\"mail\")\n */",
    "// /* @async */",
    "///* @async */",
    "// @async(\"mail\")\n// void old(void) { }",
    "// @async\n// @copy(p)\n// static struct thing *\n// old(const int *p)\n// {\n// }",
    "/* @async\nvoid old(void) {} */",
    "/* Handles @event */",
    "/** @async-signal-safe: no */",
    "/* @event is the key, and\n * @mode: how to take it */",
    "/* @copy of the row. @return its @copy, or NULL. @order matters. */",
    "/**\n * on_key:\n * @retry: whether to\n *\n * Again if\n * @retry is set.\n */",
};

TEST(prose_has_no_effect_and_draws_no_message)
{
    write_functions(prose, COUNT_OF(prose));
    run_result result = run_ok("asyncgen list a.c");
    ck_assert_str_eq(result.err, "");
    assert_lacks(result.out, "FUNCTION");
    assert_lacks(result.out, "more");
}

TEST(a_doubtful_position_has_no_effect_and_draws_a_warning)
{
    static const char *const doubtful[] = {
        "/* This must not be @async */",
        "/* It must be done first, so we took the\n * @async annotation off again. */",
        "/* It is quick. @async would only slow it down. */",
        "/* Sends the mail. @async because SMTP is slow */",
        "/* Mark slow ones, e.g.\n * @async for mail. */",
        "/* It blocks (cf. @async) */",
        "/* Blocks. @async, @retry and @durable are not used here. */",
        "/** @see @async */",
    };
    for (int i = 0; i < COUNT_OF(doubtful); i++) {
        write_functions(&doubtful[i], 1);
        run_result result = run_ok("asyncgen list a.c");
        assert_contains(result.err, "warning: @async has no effect here");
        assert_lacks(result.out, "FUNCTION");
    }
}

/* The same annotations, with line breaks at blanks that a seed chooses. */
TEST_LOOP(a_line_break_means_what_a_blank_does, 3)
{
    static const char text[] =
        "Reports in the small hours. @scheduled (zone = \"Europe/Berlin\", cron = \"0 0,30 1-3 * * "
        "MON-FRI\") @async (\"mail\", name = later) @retry(attempts = 4, backoff = 2s)";
    static const char *const styles[][3] = {
        {"/* ", "\n * ", " */"}, {"// ", "\n// ", ""}, {"/*\n   Daily.\n   ", "\r\n   ", "\n*/"}};
    const char *generated = NULL;
    for (unsigned seed = 0, state = 0; seed < 6; state = ++seed) {
        const char *comment = styles[_i][0];
        for (const char *at = text; *at; at++)
            comment = *at == ' ' && seed > 0 && rand_r(&state) % 3 == 0
                          ? format_text("%s%s", comment, styles[_i][1])
                          : format_text("%s%c", comment, *at);
        write_file("a.c", format_text("%s%s\nvoid report(void) {}\n", comment, styles[_i][2]));
        run_ok("asyncgen -Werror a.c");
        generated = generated ? generated : read_file("a.async.c");
        ck_assert_str_eq(read_file("a.async.c"), generated);
    }
    assert_contains(generated, "\"0 0,30 1-3 * * MON-FRI\"");
}

HEAVY_TEST_LOOP(annotations_mean_the_same_after_clang_format, 3)
{
    static const int widths[] = {24, 37, 50};
    const char *source = write_functions(meant, 7);
    write_file("a.c", format_text("%s// @scheduled(zone = \"UTC\", cron = \"0 */5 * * * *\")\n"
                                  "void job(void) {}\n"
                                  "int x; // @executor(\"late\", core = 2, prefix = \"a b c d\")\n",
                                  source));
    run_ok("asyncgen -Werror -o before a.c && cp a.c was && "
           "clang-format -i --style='{ColumnLimit: %d}' a.c && ! cmp -s a.c was && "
           "asyncgen -Werror -o after a.c && diff -r before after",
           widths[_i]);
}
