/* Flags from the command line and from compile_commands.json, and depfiles. */
#include "generator/toolchain.h"

static void write_source(void)
{
    write_file("my src/inc/config.h", "#define FROM_HEADER 1\n");
    write_file("my src/first.h", "#define FROM_INCLUDE 1\n");
    write_file("my src/first.h.gch", "gcc's, and no use to clang");
    write_file("my src/a.c", "#include <config.h>\n"
                             "#if FROM_HEADER && FROM_INCLUDE && FROM_FILE == 2 && FROM_WP\n"
                             "/* @async */\n#endif\nvoid f(void) {}\n");
    write_file("my src/outer.rsp", "-I inc\r\n@inner.rsp\r\n");
    write_file("my src/inner.rsp", "'-DFROM_FILE=(1 + 1)'");
}

#define GCC_FLAGS                                                                                  \
    "-fanalyzer -fplugin=x.so -fsanitize=bounds-strict -Wlogical-op -Werror "                      \
    "-mindirect-branch=thunk "                                                                     \
    "-march=from-the-future --param max-inline-insns-single=5 -specs=x -gstatement-frontiers "     \
    "-std=gnu23 "                                                                                  \
    "-MD -MF dep -o a.o -Wp,-DFROM_WP -include first.h @outer.rsp -c a.c"

TEST(a_gcc_command_line_works_after_the_dashes)
{
    write_source();
    run_ok("cd 'my src' && asyncgen -o ../gen a.c -- " GCC_FLAGS " && ! test -e dep");
    assert_contains(read_file("gen/a.async.h"), "f_async");
}

TEST_LOOP(flags_come_from_the_compile_commands, 2)
{
    write_source();
    write_file("build/compile_commands.json",
               format_text("[{\"directory\": \"%s/my src\", \"file\": \"a.c\", %s}]", scratch_dir(),
                           _i ? "\"command\": \"/usr/bin/ccache gcc " GCC_FLAGS "\""
                              : "\"arguments\": [\"cc\", \"@outer.rsp\", \"-includefirst.h\", "
                                "\"-D\", \"FROM_WP\", \"a.c\"]"));
    run_ok("asyncgen -p build -o gen 'my src/a.c'");
    assert_contains(read_file("gen/a.async.h"), "f_async");

    write_file("other.c", "");
    assert_contains(assert_status(run("asyncgen -p build other.c"), 1).err,
                    "have neither 'other.c'");
}

TEST_LOOP(the_target_and_its_sysroot_are_used_and_no_size_is_written, 2)
{
    write_file("root/usr/include/board.h", "typedef struct { long a; char b; } reading;\n");
    write_file("a.c",
               "#include <board.h>\n#ifdef __arm__\n/* @async */\n#endif\nvoid f(reading r) {}\n");
    write_file("compile_commands.json",
               "[{\"directory\": \".\", \"file\": \"a.c\", \"command\": \"ccache "
               "arm-linux-gnueabihf-gcc-12 --sysroot root -c a.c\"}]");
    run_ok("asyncgen -o arm %s",
           _i ? "-p . a.c" : "a.c -- --target=arm-linux-gnueabihf --sysroot=root");
    assert_contains(read_file("arm/a.async.h"), "f_async(reading r)");
    run_ok("asyncgen -o host a.c -- -D__arm__ -isystem root/usr/include && diff -r arm host");
}

static const struct {
    const char *command, *message;
} faults[] = {
    {"asyncgen -p . a.c", "cannot read './compile_commands.json'"},
    {"echo '[{\"file\": 1}]' >compile_commands.json && asyncgen -p . a.c", "entry 1 of"},
    {"asyncgen a.c -- @missing", "cannot read the flags in 'missing'"},
    {"echo @loop >loop && asyncgen a.c -- @loop", "may nest 8 deep"},
    {"asyncgen a.c -- -std=c77", "may not know '-std=c77'"},
    {"asyncgen --cc cc a.c -- --no-such-flag", "--no-such-flag"},
    {"cp a.c 'x;y.c' && asyncgen --depfile 'x;y.c'", "a depfile cannot name"},
};

TEST_LOOP(a_fault_in_the_flags_is_named, COUNT_OF(faults))
{
    write_file("a.c", "");
    assert_contains(assert_status(run("%s", faults[_i].command), 1).err, faults[_i].message);
}

TEST(make_reads_a_depfile_with_odd_names)
{
    write_file("k=v/a #$:.h", "");
    write_file("k=v/a b.c", "#include \"a #$:.h\"\n#include \"a b.async.h\"\n");
    write_file("k=v/Makefile", "a\\ b.async.c: ; @echo again\ninclude rule\n");
    const char *make = "make -s -C k=v";
    run_ok("cd k=v && asyncgen --depfile \"$PWD/a b.c\" && mv *.d rule");
    ck_assert_str_eq(run_ok("%s", make).out, "");
    ck_assert_str_eq(run_ok("rm k=v/*:.h && %s", make).out, "again\n");
}

TEST(sources_that_share_a_name_get_a_folder_each)
{
    write_file("src/net/util.c", "/* @async */\nvoid net(void) {}\n");
    write_file("src/disk/util.c", "/* @async */\nvoid disk(void) {}\n");
    write_file("main.c",
               "#include \"net/util.async.h\"\n#include \"disk/util.async.h\"\n"
               "int main(void) { async_release(net_async()); async_release(disk_async()); }\n");
    run_ok("asyncgen -o gen src/*/util.c && $CC -Werror $RUNTIME_CFLAGS -Igen main.c gen/*/*.c "
           "$RUNTIME_LIBS && ./a.out");
}
