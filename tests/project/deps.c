/* make deps and optional parts, on a pretend machine that lacks Check until apt-get has run. */
#include "support/test.h"

#define MAKE "PATH=\"$PWD/bin\" make -j4"

static void write_program(const char *name, const char *script)
{
    write_file(format_text("bin/%s", name), format_text("#!/bin/sh\n%s\n", script));
    run_ok("chmod +x bin/%s", name);
}

/* PATH holds only bin/, so the real apt-get and sudo are out of reach. */
static void set_up_machine(int user_id)
{
    run_ok("mkdir bin && for name in Makefile .make asyncgen runtime templates; do "
           "ln -s \"$SOURCE_DIR/$name\" .; done && "
           "for name in make sh echo printf env sed ls sort tail head mktemp rm touch as ld cc "
           "script sqlite3 jq llvm-config $CC; do path=$(which $name) && ln -sf $path bin; done; "
           "true");
    const char *pkg_config = run_ok("printf %%s $(command -v pkg-config)").out;
    write_program(
        "pkg-config",
        format_text("[ \"$2\" != check ] || [ -e installed ] && exec %s \"$@\"", pkg_config));
    write_program("id", format_text("echo %d", user_id));
    write_program("apt-get", "echo \"apt-get $*\" >>log; [ $2 = update ] || touch installed");
    write_file("log", "");
    write_file("tests/build.mk", "FOUND := $(call optional,the tests,check)\n"
                                 "test demo: ; @echo $@: check $(or $(FOUND),missing)\n");
}

TEST(deps_installs_what_is_lacking_before_the_goals_look_for_it)
{
    set_up_machine(0);
    assert_contains(run_ok(MAKE " test deps").out, "test: check found\n");
    ck_assert_str_eq(read_file("log"), "apt-get -qq update\n"
                                       "apt-get -qq install --no-install-recommends check\n");
    write_file("log", "");
    run_ok(MAKE " deps test");
    ck_assert_str_eq(read_file("log"), "");
}

TEST(deps_installs_nothing_that_the_goals_do_not_need)
{
    set_up_machine(0);
    ck_assert_str_eq(run_ok(MAKE " deps demo").out, "demo: check missing\n");
    ck_assert_str_eq(read_file("log"), "");
}

TEST(no_other_goal_installs)
{
    set_up_machine(0);
    ck_assert_str_eq(run_ok(MAKE " test").out, "test: check missing\n");
    ck_assert_str_eq(read_file("log"), "");
}

TEST(deps_uses_sudo_when_not_root)
{
    set_up_machine(1000);
    write_program("sudo", "printf 'sudo ' >>log; exec \"$@\"");
    assert_contains(run_ok(MAKE " deps test").out, "test: check found\n");
    assert_contains(read_file("log"), "sudo apt-get -qq install");
}

TEST_LOOP(deps_names_the_packages_that_it_cannot_install, 2)
{
    set_up_machine(1000);
    if (_i == 1)
        run_ok("rm bin/apt-get");
    run_result result = assert_status(run(MAKE " deps test"), 2);
    assert_contains(result.err, _i == 1 ? "no apt-get" : "no sudo");
    assert_contains(result.err, "without deps: check\n");
    ck_assert_str_eq(result.out, "");
}

TEST(make_names_the_optional_parts_that_it_left_out)
{
    set_up_machine(0);
    run_ok("rm asyncgen runtime && mkdir runtime && ln -s \"$SOURCE_DIR\"/runtime/include runtime");
    ck_assert_str_eq(run_ok(MAKE).out, "Left out the tests: pkg-config does not find check.\n");
    write_file("installed", "");
    assert_lacks(run_ok(MAKE).out, "Left out");
}
