/* Each folder of fixtures/programs is a program that checks itself. */
#include "generator/toolchain.h"

static const char *const programs[] = {"table", "arguments", "whole_file"};

static void build_and_run(const char *compile, const char *link)
{
    run_ok("%s " STRICT " -I\"$SOURCE_DIR\"/runtime/include -I" FIXTURES " -Igen gen/*.c %s && "
           "./a.out",
           compile, link);
}

static void generate(const char *program, const char *flags)
{
    use_fixtures(format_text("programs/%s", program));
    ck_assert_str_eq(run_ok("asyncgen -o gen *.c -- -I" FIXTURES " %s", flags).err, "");
}

TEST_LOOP(the_program_passes, COUNT_OF(programs))
{
    generate(programs[_i], "");
    build_and_run("$CC $RUNTIME_CFLAGS", "$RUNTIME_LIBS");
}

HEAVY_TEST_LOOP(the_program_passes_under_each_compiler_and_standard, COUNT_OF(programs))
{
    static const char *const standards[] = {"-std=c99", "-std=c11", "-std=gnu17", "-std=c2x"};
    for (int i = 0; i < COUNT_OF(standards); i++) {
        generate(programs[_i], standards[i]);
        build_and_run(format_text("gcc -O2 %s", standards[i]), "$RUNTIME_LIBS");
        build_and_run(format_text("clang -O2 %s", standards[i]), "$RUNTIME_LIBS");
    }
}
