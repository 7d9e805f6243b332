/* What asyncgen reads in bodies and in calls. Each line of a fixture is one case, and a comment at
 * its end has what the messages about that line must hold; a line without one must draw none. */
#include "generator/toolchain.h"

#include <stdlib.h>
#include <string.h>

/* A diagnostic is about the line of its error or warning, wherever its notes are. */
static const char *said_about(const char *said, const char *file, int number)
{
    const char *about = "", *place = format_text("%s:%d:", file, number);
    bool is_about = false;
    char *rest = format_text("%s", said);
    for (char *line; (line = strsep(&rest, "\n"));) {
        if (strstr(line, ": error: ") || strstr(line, ": warning: "))
            is_about = strncmp(line, place, strlen(place)) == 0;
        if (is_about && *line != ' ')
            about = format_text("%s%s\n", about, line);
    }
    return about;
}

/* Expectations are separated by " | ". One that starts with '!' must not be said. */
static void check_lines(const char *said, const char *file)
{
    static const char mark[] = "//! ";
    const char *faults = "";
    char *rest = read_file(file), *line;
    for (int number = 1; (line = strsep(&rest, "\n")); number++) {
        const char *about = said_about(said, file, number);
        char *expected = strstr(line, mark);
        bool is_right = (expected != NULL) == (*about != '\0');
        for (expected = expected ? expected + strlen(mark) : NULL; expected;) {
            const char *part = expected;
            if ((expected = strstr(expected, " | ")))
                *expected = '\0', expected += strlen(" | ");
            is_right &= *part == '!' ? !strstr(about, part + 1) : strstr(about, part) != NULL;
        }
        if (!is_right)
            faults = format_text("%s%s:%d: %s\n%s", faults, file, number, line, about);
    }
    ck_assert_msg(!*faults, "%.3900s", faults);
}

static const char *const files[] = {"keeps.c", "frees.c",   "reaches.c", "advice.c",
                                    "calls.c", "threads.c", "groups.c"};

static const char *const flags[] = {"", "-O2 -D_FORTIFY_SOURCE=2 -D_GNU_SOURCE", "-std=gnu2x"};

TEST_LOOP(each_line_gets_what_it_deserves, COUNT_OF(flags) * COUNT_OF(files))
{
    use_fixtures("bodies");
    const char *file = files[_i / COUNT_OF(flags)];
    check_lines(run("mkdir bare && cp *.h bare && sed 's|//!.*||' %s >bare/%s && cd bare && "
                    "asyncgen %s -- %s",
                    file, file, file, flags[_i % COUNT_OF(flags)])
                    .err,
                file);
}

TEST(check_reads_calls_of_what_another_source_annotates)
{
    write_file("a.c",
               "#include <stdlib.h>\n/* @async @share(n) */ void add(int *n) { ++*n; }\n"
               "/* @async @move(p, free) */ int take(char *p) { free(p); return 0; }\n"
               "/* @event */ void counted(int *n);\n"
               "/* @listener(counted) @async @share(n) */ static void hear(int *n) { ++*n; }\n");
    write_file("b.c",
               "#include \"a.async.h\"\nvoid add(int *), counted(int *);\nint take(char *);\n"
               "void plain(void) { int n; add(&n); } //! the local 'n'\n"
               "void later(void) { char b[2]; async_release(take_async(b)); } //! free\n"
               "void lost(int *n) { add_async(n); } //! thrown away\n"
               "void published(void) { int n; counted(&n); } //! before 'hear'\n");
    check_lines(assert_status(run("asyncgen check a.c b.c"), 1).err, "b.c");
    assert_contains(run_ok("asyncgen b.c").err, "b.c:6:21: warning: the future of 'add_async'");
}

TEST(check_follows_a_body_into_other_sources)
{
    write_file("a.c", "void count(void), count_safely(void);\n"
                      "/* @async */ void f(void) { count(); } //! writes 'total' | @trust(count)\n"
                      "/* @async */ void g(void) { count_safely(); }\n"
                      "/* @async @trust(count) */ void h(void) { count(); }\n");
    write_file("b.c", "#include <pthread.h>\nstatic int total;\nstatic pthread_mutex_t m;\n"
                      "void count(void) { total++; }\nvoid count_safely(void)\n"
                      "{ pthread_mutex_lock(&m); count(); pthread_mutex_unlock(&m); }\n");
    check_lines(run_ok("asyncgen check a.c b.c").err, "a.c");
    ck_assert_str_eq(run_ok("asyncgen a.c").err, "");
}

TEST(a_function_is_not_the_librarys_just_by_its_name)
{
    write_file("own.h", "int rand(void);\nvoid putenv(const char *);\n");
    write_file("a.c", "#include \"own.h\"\n"
                      "/* @async */ void f(const char *text) { putenv(text); rand(); }\n");
    ck_assert_str_eq(run_ok("asyncgen a.c").err, "");
}

TEST(a_loop_that_is_only_the_default_gets_a_warning)
{
    write_file("a.c", "/* @executor(\"ui\", kind = loop) */\n\n"
                      "/* @async */ void f(void) {} //! the loop \"ui\"\n"
                      "/* @async(\"ui\") */ void g(void) {}\n"
                      "/* @async @trust(h) */ void h(void) {}\n");
    check_lines(run_ok("asyncgen a.c").err, "a.c");
}

TEST(a_body_may_write_thousands_of_globals_in_as_many_cases)
{
    run_ok("%s", "{ seq -f 'int g%g;' 10000; echo '/* @async */ void f(int k) { switch (k) {'; "
                 "seq 10000 | sed 's/.*/case &: g& = k;/'; echo '} }'; } >a.c");
    assert_contains(run_ok("asyncgen a.c").err, "'f' writes 'g1' with no lock");
}

/* Where a note names one tag, the source with that tag builds without a word. */
TEST(a_single_piece_of_advice_can_be_pasted)
{
    use_fixtures("bodies");
    run("sed 's|//!.*||' advice.c >bare.c; asyncgen bare.c 2>&1 | sed -nE "
        "'s/^bare.c:([0-9]+):[0-9]+: note: add "
        "(@[a-z]+\\([^:]*\\))"
        "(:|, and).*/\\1s|@async|@async \\2|/p' >paste.sed");
    ck_assert_int_gt(strtol(run_ok("wc -l <paste.sed").out, NULL, 10), 15);
    run_ok("sed -i -f paste.sed advice.c && sed -i -E '/@async \\*.*\\/\\/! /d; /@durable/d; "
           "s|//!.*||' advice.c && "
           "asyncgen -Werror advice.c && $CC -w $RUNTIME_CFLAGS -c advice.async.c");
}
