/* make install, uninstall and dist. */
#include "project/hello.h"
#include "support/test.h"

#include <string.h>

/* Returns the README's commands that build and run its example. */
static const char *readme_commands(void)
{
    const char *start = strstr(read_file(format_text("%s/README.md", source_dir)), "\nasyncgen cc");
    ck_assert_ptr_nonnull(start);
    return format_text("%.*s", (int)strcspn(start, "`"), start);
}

/* Nothing but ./prefix is in reach: no variable points to the source tree or the build. */
static void assert_prefix_builds_hello(const char *flags)
{
    write_file("commands", readme_commands());
    write_file("bin/gcc", format_text("#!/bin/sh\nexec env PATH=\"${PATH#*:}\" %s %s \"$@\"\n",
                                      compiler, flags));
    run_result hello =
        run_ok("chmod +x bin/gcc && cp -R \"$SOURCE_DIR\"/samples/hello . && "
               "top=$PWD && cd hello && "
               "env -i PATH=\"$top/bin:$top/prefix/bin:${PATH#*:}\" sh -e ../commands");
    ck_assert_str_eq(hello.out, HELLO_OUTPUT);
    ck_assert_str_eq(hello.err, "");
}

TEST(an_installed_copy_builds_the_example)
{
    run_ok(MAKE_THIS_BUILD " install PREFIX=\"$PWD/prefix\"");
    assert_prefix_builds_hello(sanitizer_flags);
}

TEST(destdir_stages_the_files_and_uninstall_removes_them)
{
    const char *where = "PREFIX=/usr DESTDIR=\"$PWD/the stage\"";
    write_file("the stage/usr/lib/other", "");
    run_ok("umask 077 && " MAKE_THIS_BUILD " install %s", where);
    ck_assert_str_eq(run_ok("find 'the stage' ! -type d ! -name other ! -path '*/doc/*' ! -path "
                            "'*/libexec/*' ! -name "
                            "'*asyncrt-*' ! -name 'asyncctl*' ! -name 'asyncgen-*' -printf "
                            "'%%P %%m\\n' | sort")
                         .out,
                     "usr/bin/asyncgen 755\n"
                     "usr/include/asyncrt.h 644\n"
                     "usr/include/asyncrt_abi.h 644\n"
                     "usr/include/asyncrt_base.h 644\n"
                     "usr/include/asyncrt_postgres.h 644\n"
                     "usr/include/asyncrt_sqlite.h 644\n"
                     "usr/include/asyncrt_test.h 644\n"
                     "usr/lib/cmake/asyncgen/asyncgenConfig.cmake 644\n"
                     "usr/lib/cmake/asyncgen/asyncgenConfigVersion.cmake 644\n"
                     "usr/lib/libasyncrt.a 644\n"
                     "usr/lib/libasyncrt.so 777\n"
                     "usr/lib/libasyncrt.so.0 644\n"
                     "usr/lib/pkgconfig/asyncrt.pc 644\n"
                     "usr/share/asyncgen/asyncgen.mk 644\n"
                     "usr/share/bash-completion/completions/asyncgen 644\n"
                     "usr/share/man/man1/asyncgen.1 644\n");
    run_ok("cd 'the stage/usr/share/doc/asyncgen' && for page in README.md docs/*.md; do "
           "for link in $(grep -oE '\\]\\([^)#]+' $page | cut -c3-); do "
           "ls -d $(dirname $page)/$link || exit; done; done");

    const char *module = read_file("the stage/usr/lib/pkgconfig/asyncrt.pc");
    assert_contains(module, "prefix=/usr\n");
    assert_contains(module, "-lasyncrt -pthread -Wl,-z,nodelete");
    assert_lacks(module, "stage");
    assert_lacks(module, "rpath");

    run_ok(MAKE_THIS_BUILD " uninstall %s", where);
    ck_assert_str_eq(run_ok("find 'the stage' ! -type d").out, "the stage/usr/lib/other\n");
}

static void unpack_tarball(const char *folder)
{
    run_ok("make -s -C \"$SOURCE_DIR\" BUILD=\"$PWD/dist\" dist && mkdir %s && "
           "tar -xf dist/asyncgen-*.tar.gz --strip-components=1 -C %s && rm -r dist",
           folder, folder);
}

static void install_and_delete_checkout(void)
{
    run_ok("make -C checkout -j$(nproc) install PREFIX=\"$PWD/prefix\" && rm -rf checkout");
}

TEST(the_tarball_holds_the_whole_tree)
{
    unpack_tarball("checkout");
    run_ok("diff -r -x .git -x build \"$SOURCE_DIR\" checkout | grep -v \"^Only in $SOURCE_DIR: \" "
           ">differences; ! grep . differences");
    ck_assert(file_exists("checkout/.make/deps.sh"));
    ck_assert(!file_exists("checkout/.git") && !file_exists("checkout/build"));
}

HEAVY_TEST(the_tarball_installs_a_copy_that_outlives_it)
{
    unpack_tarball("checkout");
    install_and_delete_checkout();
    assert_prefix_builds_hello("");
}

/* The origin is made here, so that this also runs in a tarball, and tests uncommitted work. */
HEAVY_TEST(a_clone_installs_a_copy_that_outlives_it)
{
    unpack_tarball("origin");
    run_ok("export GIT_CONFIG_GLOBAL=/dev/null && cd origin && git init && git add . && "
           "git -c user.name=test -c user.email=test@example.org commit -m test && "
           "git clone \"file://$PWD\" ../checkout && rm -rf ../origin");
    install_and_delete_checkout();
    assert_prefix_builds_hello("");
}

HEAVY_TEST(the_debian_packages_are_clean_and_build_the_example)
{
    run_ok("make -s -C \"$SOURCE_DIR\" BUILD=\"$PWD/out\" deb");
    ck_assert_str_eq(run("lintian --allow-root out/deb/*.changes | grep -v no-copyright-file").out,
                     "");
    assert_lacks(run_ok("dpkg-deb --field out/deb/libasyncrt0_*.deb Depends").out, "clang");
    assert_contains(run_ok("dpkg-deb --info out/deb/libasyncrt0_*.deb shlibs").out,
                    "libasyncrt 0 libasyncrt0 (>= ");
    run_ok("for package in out/deb/*.deb; do dpkg-deb --extract $package root || exit; done && "
           "ln -s root/usr prefix");
    assert_prefix_builds_hello("");
}
