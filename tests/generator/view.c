/* asyncgen sees what the compiler sees, or the build stops and says so. */
#include "generator/toolchain.h"

#define COMPILE "$CC -Wall -Wextra -Werror $RUNTIME_CFLAGS -c a.async.c"

static const struct {
    const char *flags, *test;
} agreements[] = {
    {"", "__GNUC__ == REAL_GNUC && defined __clang__ == REAL_CLANG"},
    {"", "__STDC_VERSION__ == REAL_STANDARD"},
    {"-std=c99", "__STDC_VERSION__ == 199901 && defined __STRICT_ANSI__"},
    {"-O2", "__OPTIMIZE__"},
    {"-fopenmp", "_OPENMP"},
    {"-fstack-protector-all", "__SSP_ALL__"},
    {"-U__GNUC__ -D__GNUC__=99", "__GNUC__ == 99"},
};

TEST_LOOP(the_parser_has_the_compilers_macros, COUNT_OF(agreements))
{
    run_ok("printf '__GNUC__ __STDC_VERSION__\\n#ifdef __clang__\\n1\\n#else\\n0\\n#endif' | "
           "$CC -E -P -xc - | xargs printf '#define REAL_GNUC %%s\\n#define REAL_STANDARD %%s\\n"
           "#define REAL_CLANG %%s\\n' >real.h");
    write_file("a.c", format_text("#include \"real.h\"\n#if %s\n/* @async */\n#endif\n"
                                  "void f(void) {}\n",
                                  agreements[_i].test));
    run_ok("asyncgen a.c -- %s && " COMPILE " %s", agreements[_i].flags, agreements[_i].flags);
    assert_contains(read_file("a.async.h"), "f_async");
}

/* It has a macro, a header and a default standard of its own. */
static void write_compiler(void)
{
    write_file("own/special.h", "#define SPECIAL 1\n");
    write_file("bin/my cc", "#!/bin/sh\nexec gcc -DMINE -isystem \"${0%/*}/../own\" -std=c2x "
                            "-U__STDC_VERSION__ -D__STDC_VERSION__=202311L \"$@\"\n");
    write_file("a.c", "#include <special.h>\n#if MINE && SPECIAL\n/* @async */\n#endif\n"
                      "void f(bool flag, typeof(nullptr == 0) n) { static_assert(true); }\n");
    write_file("compile_commands.json", "[{\"directory\": \"bin\", \"file\": \"../a.c\", "
                                        "\"arguments\": [\"./my cc\", \"-c\", \"../a.c\"]}]");
    run_ok("chmod +x bin/*");
}

TEST_LOOP(the_compiler_is_the_one_that_is_named, 3)
{
    static const char *const commands[] = {"asyncgen --cc '\"bin/my cc\" -O1' a.c",
                                           "CC='\"bin/my cc\"' asyncgen a.c", "asyncgen -p . a.c"};
    write_compiler();
    run_ok("%s", commands[_i]);
    assert_contains(read_file("a.async.h"), "f_async(_Bool flag, int n)");
    assert_contains(assert_status(run("asyncgen --cc missing a.c"), 1).err,
                    "'missing' does not run");
}

static const struct {
    const char *source, *subject;
} differences[] = {
    {"#ifdef X\n/* @async */\n#endif\nvoid f(void) {}", "@async"},
    {"#ifndef X\n/* @async */\n#endif\nvoid f(void) {}", "@async"},
    {"#ifdef X\n#define ON 1\n#endif\n#if 0\n#elif ON \\\n + 0 // why\n#if 1\n/* @async "
     "*/\n#endif\n"
     "#endif\nvoid f(void) {}",
     "@async"},
    {"#ifdef X\n#include \"g.h\"\n#endif\nvoid g(void) {}", "g.h"},
    {"#ifdef X\n/* @async */\n#endif\nvoid f(void) {}\n#undef X", "@async"},
    {"/* @async */\n#ifdef X\nvoid f(long n) { (void)n; }\n#else\nvoid f(void) {}\n#endif", "'f'"},
    {"/* @async_file */\nvoid f(void) {}\n#ifdef X\nvoid g(void) {}\n#endif", "'g'"},
    {"#include \"g.h\"\n#ifdef X\nvoid\ng(void)\n{\n}\n#endif", "'g'"},
    {"struct job { long id; char a;\n#ifdef X\nchar lost;\n#endif\n};\n"
     "/* @async */\nvoid f(struct job job) { (void)job; }",
     "'job'"},
    {"#ifdef X\ntypedef char *handle;\n#else\ntypedef long handle;\n#endif\n"
     "/* @async */\nvoid f(handle h) { (void)h; }",
     "'h'"},
    {"#ifdef X\n#define MORE char *label;\n#else\n#define MORE\n#endif\n"
     "struct in { int a; MORE int b; };\nstruct job { struct in all[2]; };\n"
     "/* @async @copy(job) */\nvoid f(const struct job *job) { (void)job; }",
     "job"},
    {"#ifdef X\n#define KEY char *\n#else\n#define KEY long\n#endif\nstruct job { KEY key; };\n"
     "/* @async */\nvoid f(struct job job) { (void)job; }",
     "job"},
};

TEST_LOOP(a_difference_that_matters_stops_the_compile, COUNT_OF(differences))
{
    write_file("g.h", "/* @async */\nvoid g(void);\n");
    write_file("a.c", differences[_i].source);
    run_ok("asyncgen a.c && " COMPILE);
    const char *first = run_ok(COMPILE " -DX 2>&1 | grep -m1 error").out;
    assert_contains(first, "asyncgen and this compiler disagree");
    assert_contains(first, differences[_i].subject);
}

TEST(other_differences_stop_nothing)
{
    write_file("a.c", "#ifndef LIMIT\n#define LIMIT 4\n#endif\n"
                      "struct shared {\n#ifdef X\nchar *more;\n#endif\nint n; };\n"
                      "#pragma pack(2)\nstruct packed { char a; long b; };\n#pragma pack()\n"
                      "struct job { char a; _Alignas(32) char b[LIMIT]; struct packed c; };\n"
                      "#define ON(n) n\n#if ON(1) && !defined LATER\n"
                      "/* @async @share(s) */\nvoid f(struct shared *s, struct job job) {\n"
                      "#ifdef X\ns->n = job.a;\n#endif\n(void)s, (void)job; }\n#endif\n#undef ON\n"
                      "#ifndef LATER\n/* @async */\nvoid g(void) {}\n#endif\n#define LATER\n"
                      "/* @async */\n#ifdef X\nvoid h(void) {}\n#else\nvoid h(void) { }\n#endif\n"
                      "#ifdef X\nvoid trace(void) { /* @direct */ g(); }\n#endif\n");
    run_ok("asyncgen a.c && " COMPILE " -DX -DLIMIT=9 -O2 -Wno-psabi");
}

TEST(what_only_gcc_accepts_stops_nothing_unless_it_is_needed)
{
    write_file("a.c", "#include <math.h>\n#include <stdatomic.h>\n#include <stdlib.h>\n"
                      "#include <tgmath.h>\nstatic atomic_int count;\ntypedef _Decimal64 money;\n"
                      "#include <limits.h>\nstruct account { money sum; };\n"
                      "typedef char path[PATH_MAX];\n/* @async @share(p) */ void h(path p) {}\n"
                      "int outer(void) { int inner(void) { return 1; } return inner(); }\n"
                      "/* @async @share(a) */\n__attribute__((malloc(free, 1)))\n"
                      "void *f(_Float32 x, struct account *a) {\n"
                      "next: int y = atomic_fetch_add(&count, sqrt(x)); return a + y; }\n");
    assert_lacks(run_ok("asyncgen --cc gcc a.c").err, "error");
    assert_contains(read_file("a.async.h"), "_Float32 x");

    static const char *const needy[] = {"money sum", "struct account a", "_Decimal32 sum"};
    for (int i = 0; i < COUNT_OF(needy); i++) {
        write_file("b.c", format_text("#include \"a.c\"\n/* @async */\nvoid g(%s) {}\n", needy[i]));
        assert_contains(assert_status(run("asyncgen --cc gcc b.c"), 1).err,
                        "asyncgen must understand");
    }
}

TEST(check_reports_an_object_that_was_compiled_from_the_plain_source)
{
    write_file("a.c", "/* @async */\nvoid f(void) {}\n");
    write_file("compile_commands.json", "[{\"directory\": \".\", \"file\": \"a.c\", "
                                        "\"command\": \"cc -c a.c -o out.o\"}]");
    run_ok("asyncgen check -Werror -p .");
    assert_contains(assert_status(run("$CC -c a.c -o out.o && asyncgen check -p ."), 1).err,
                    "out.o' was compiled from the plain source");
    run_ok("touch -d '1 minute ago' out.o && asyncgen check -Werror -p .");
    run_ok("asyncgen a.c && " COMPILE " -O2 -flto -o out.o && asyncgen check -Werror -p .");
}
