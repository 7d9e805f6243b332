/* What asyncgen says about each file of fixtures/diagnostics, however that file was saved. */
#include "generator/toolchain.h"

#include <glob.h>
#include <string.h>

static const char *transcript_of(const char *source)
{
    run_result result = run("asyncgen -o gen %s", source);
    ck_assert_msg(file_exists("gen") == (result.status == 0), "%s: %s", source, result.err);
    run_ok("rm -rf gen");
    return format_text("%s%sexit status %d\n", result.out, result.err, result.status);
}

TEST_LOOP(each_mistake_gets_its_diagnostic, 3)
{
    use_fixtures("diagnostics");
    if (_i == 1)
        run_ok("sed -i -e 's/$/\\r/' -e '1s/^/\\xEF\\xBB\\xBF/' *.[ch]");
    if (_i == 2)
        run_ok("sed -i -z 's/\\n/\\r/g' *.[ch]");
    glob_t sources;
    ck_assert_int_eq(glob("*.c", 0, NULL, &sources), 0);
    for (size_t i = 0; i < sources.gl_pathc; i++) {
        const char *source = sources.gl_pathv[i];
        assert_golden(transcript_of(source), format_text("tests/generator/golden/%.*s.txt",
                                                         (int)strcspn(source, "."), source));
    }
    globfree(&sources);
}

TEST(colour_is_for_terminals)
{
    write_file("a.c", "/* @async */\nvoid f(int *p) { (void)p; }\n");
    assert_lacks(run("asyncgen a.c").err, "\033[");
    assert_contains(run("TERM=xterm script -qc 'asyncgen a.c' /dev/null").out, "\033[1;31merror");
    assert_lacks(run("NO_COLOR=1 script -qc 'asyncgen a.c' /dev/null").out, "\033[");
}

TEST(past_a_limit_the_refusal_is_clear)
{
    write_file("deep.c", format_text("/* @async @copy(p[%.*s]) */\nvoid f(const int *p) {}\n", 40,
                                     "((((((((((((((((((((((((((((((((((((((((((((((("));
    assert_contains(assert_status(run("asyncgen deep.c"), 1).err, "at most 32 deep");
    write_file("long.c", format_text("/* @async(\"%*s\") */\nvoid f(void) {}\n", 2000, "x"));
    assert_contains(assert_status(run("asyncgen long.c"), 1).err, "at most 1000 bytes");
}

TEST(a_struct_with_too_many_pointers_is_refused_quickly)
{
    const char *source = "/* @share_type(opaque) */\nstruct level0 { struct opaque *p; };\n";
    for (int level = 1; level <= 40; level++)
        source =
            format_text("%sstruct level%d { struct level%d a, b; };\n", source, level, level - 1);
    write_file("wide.c", format_text("%s/* @async */\nvoid f(struct level40 all) {}\n", source));
    assert_contains(assert_status(run("asyncgen wide.c"), 1).err, "more than 10000 pointers");
}

TEST_LOOP(code_that_is_too_deep_for_the_stack_is_an_error, 3)
{
    static const char *const makers[] = {
        "printf 'int f(int a) { return a'; yes +a | head -100000; echo '; }'",
        "printf 'void f(int '; yes '*' | head -100000; echo 'p) {}'",
        "echo 'struct s0 { int a; };'; seq 20000 | awk '{ print \"struct s\" $1 \" { struct s\" $1 "
        "- 1 "
        "\" a; };\" }'; echo 'void f(struct s20000 p) {}'"};
    run_result result = run("(%s) >deep.c; ulimit -s 2048; asyncgen -o gen deep.c", makers[_i]);
    assert_contains(assert_status(result, 1).err,
                    "deep.c: error: an expression or a type is nested");
    ck_assert(!file_exists("gen"));
}
