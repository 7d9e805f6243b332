/* samples/checksum, against coreutils' sha256sum. */
#include "support/test.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <unistd.h>

#define CHECKSUM "\"$BUILD_DIR\"/samples/checksum"

static void assert_equals_sha256sum(const char *folder)
{
    run_ok("ulimit -n $((32 + $(nproc))) && " CHECKSUM " %s >ours", folder);
    run_ok("find -H %s -type f -exec sha256sum {} + >theirs && test -s theirs", folder);
    run_ok("sort -o ours ours && sort -o theirs theirs && diff ours theirs");
}

TEST(checksum_equals_sha256sum_on_the_system_headers)
{
    assert_equals_sha256sum("/usr/include");
}

TEST(checksum_pads_every_length)
{
    for (int length = 0; length <= 200; length++)
        write_file(format_text("tree/%d", length), format_text("%*s", length, ""));
    assert_equals_sha256sum("tree/");
}

TEST(checksum_escapes_odd_names)
{
    const char *names[] = {"a b", "line\nbreak", "back\\slash", "-",
                           "*",   ".hidden",     "\xff\xfe",    "%s"};
    for (int i = 0; i < COUNT_OF(names); i++)
        write_file(format_text("tree/%s/%s", names[i], names[i]), names[i]);
    assert_equals_sha256sum("tree");
}

TEST(checksum_skips_links_and_special_files_inside_the_tree)
{
    write_file("tree/file", "text");
    run_ok("ln -s . tree/loop && ln -s none tree/broken && mkfifo tree/fifo && ln -s tree link");
    assert_equals_sha256sum("link");
}

TEST(checksum_descends_deeper_than_it_has_descriptors)
{
    const char *path = "tree";
    for (int depth = 0; depth < 500; depth++)
        path = format_text("%s/d", path);
    write_file(path, "the bottom");
    assert_equals_sha256sum("tree");
}

TEST(checksum_prints_in_order_of_name)
{
    run_ok("mkdir tree && cd tree && seq 3000 | xargs touch && seq 300000 >1");
    run_ok(CHECKSUM " tree >ours && sha256sum tree/* | diff ours -");
}

TEST(checksum_reports_what_it_cannot_read_and_goes_on)
{
    /* Root reads everything, unless the programs that it starts lose these rights. */
    if (geteuid() == 0) {
        ck_assert_int_eq(prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE), 0);
        ck_assert_int_eq(prctl(PR_CAPBSET_DROP, CAP_DAC_READ_SEARCH), 0);
    }
    write_file("tree/locked-file", "secret");
    write_file("tree/open", "text");
    run_ok("chmod 0 tree/locked-file && mkdir -m 0 tree/locked-folder");

    run_result result = assert_status(run(CHECKSUM " missing tree"), 1);
    ck_assert_str_eq(result.out, run_ok("sha256sum tree/open").out);
    assert_contains(result.err, "checksum: missing: No such file or directory\n");
    assert_contains(result.err, "checksum: tree/locked-file: Permission denied\n");
    assert_contains(result.err, "checksum: tree/locked-folder: Permission denied\n");
    run_ok("rmdir tree/locked-folder");
}

TEST(checksum_fails_when_its_output_is_lost)
{
    write_file("file", "text");
    assert_contains(assert_status(run(CHECKSUM " file >/dev/full"), 1).err, "write error");
}

TEST(checksum_needs_a_path)
{
    assert_contains(assert_status(run(CHECKSUM), 2).err, "usage:");
}
