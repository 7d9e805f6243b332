/* Each folder of fixtures/programs is a program that checks itself. */
#include "generator/toolchain.h"

static const char *const programs[] = {"table",     "arguments", "whole_file", "signatures",
                                       "ownership", "events",    "jobs",       "counts",
                                       "hostile",   "loops"};

static void build_and_run(const char *compile, const char *link)
{
    run_ok("%s " STRICT " -I\"$SOURCE_DIR\"/runtime/include -I" FIXTURES " -Igen gen/*.c %s && "
           "./a.out",
           compile, link);
}

static void generate(const char *program, const char *flags)
{
    use_fixtures(format_text("programs/%s", program));
    ck_assert_str_eq(
        run_ok("asyncgen -o gen *.c $(grep -ls @event *.h) -- -I" FIXTURES " %s", flags).err, "");
}

TEST_LOOP(the_program_passes, COUNT_OF(programs))
{
    generate(programs[_i], "");
    build_and_run("$CC $RUNTIME_CFLAGS", "$RUNTIME_LIBS");
}

HEAVY_TEST_LOOP(the_program_passes_under_each_compiler_and_standard, COUNT_OF(programs))
{
    static const char *const standards[] = {"-std=c99", "-std=c11", "-std=gnu17", "-std=c2x"};
    bool has_own_bool = strcmp(programs[_i], "hostile") == 0; /* which C23 forbids */
    for (int i = 0; i < COUNT_OF(standards) - has_own_bool; i++) {
        generate(programs[_i], standards[i]);
        build_and_run(format_text("gcc -O2 %s", standards[i]), "$RUNTIME_LIBS");
        build_and_run(format_text("clang -O2 %s", standards[i]), "$RUNTIME_LIBS");
    }
}

HEAVY_TEST(the_generated_header_stands_alone_in_cxx)
{
    generate("signatures", "");
    write_file("user.cpp", "#include \"shapes.async.h\"\n"
                           "int main() {\n"
                           "    const double matrix[1][2] = {{0, 8}};\n"
                           "    double value = 0;\n"
                           "    async_future *future = last_async(1, 2, matrix);\n"
                           "    bool got = async_get(future, &value) == ASYNC_OK;\n"
                           "    async_release(future);\n"
                           "    async_release(ASYNC_RESULT(value));\n"
                           "    keywords(1, 2, 3, 4, 5, 6, 7);\n"
                           "    return !got || value < 8;\n"
                           "}\n");
    run_ok("$CC $RUNTIME_CFLAGS -I" FIXTURES
           " -Igen -c gen/shapes.async.c && for cxx in g++ clang++; do "
           "$cxx -Wall -Wextra -Werror $RUNTIME_CFLAGS -Igen user.cpp shapes.async.o $RUNTIME_LIBS "
           "&& ./a.out || exit; done");
}
