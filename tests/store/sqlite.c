/* SQLite as programs and machines really have it. */
#include "store/depot.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

/* ---- The log ---- */

/* Up to version 3.51.2, a checkpoint skips commits if another connection starts the log afresh just
 * after the checkpoint has read its header. A rival tries that here, and gives up if it is locked
 * out. The checkpoint is the runtime's, or that of a connection that has joined. */
static const char *const rivals[] = {
    "sqlite3 calls.db 'INSERT INTO orders VALUES (1)' && echo ok",
    "echo 'note rival' | ASYNC_STORE_TIMEOUT=200ms depot",
};

TEST_LOOP(a_checkpoint_that_is_descheduled_loses_no_commit, 2 * COUNT_OF(rivals))
{
    use_sqlite();
    depot caller = open_depot("ASYNC_STORE_CONSUME=false depot");
    tell(caller, format_text("slow_checkpoints; note first; %s; sql CREATE TABLE orders (id)",
                             _i % 2 ? "connect; join" : "connect"));
    const char *commit = format_text("exec >>rival 2>&1; %s; true\n", rivals[_i / 2]);
    write_file("before-checkpoint",
               format_text("%ssqlite3 calls.db 'PRAGMA wal_checkpoint'; true", commit));
    write_file("in-checkpoint", commit);
    tell(caller, "note big size=30000 times=200");
    close_depot(caller);

    ck_assert(!file_exists("before-checkpoint"));
    ck_assert_str_eq(run_sql("PRAGMA integrity_check; SELECT count(*) + (SELECT count(*) FROM "
                             "orders) FROM async_calls NOT INDEXED"),
                     format_text("ok\n%ld\n", 201 + number_from("grep -cx ok rival")));
}

static long long log_size(void)
{
    struct stat log;
    ck_assert_int_eq(stat("calls.db-wal", &log), 0);
    return log.st_size;
}

HEAVY_TEST_LOOP(the_log_shrinks_once_a_long_reader_has_gone, 2)
{
    enum { LARGE = 32 << 20 };
    use_sqlite();
    depot reader = open_depot("depot"), caller = serve("depot");
    tell(reader, "connect; sql BEGIN; sql SELECT * FROM async_calls");
    if (_i)
        tell(caller, "connect; join");
    while (log_size() < LARGE)
        tell(caller, "note big size=1000000");
    close_depot(reader);
    AWAIT_THAT((tell(caller, "note small times=20"), log_size() < LARGE));
    close_depot(caller);
    assert_no_errors();
}

/* ---- The rest of the process ---- */

TEST(a_shared_cache_does_not_let_a_reader_refuse_calls)
{
    use_sqlite();
    put("share_cache; note first; connect; sql BEGIN; sql SELECT * FROM async_calls; note second");
    assert_no_errors();
}

HEAVY_TEST(a_process_that_opens_and_closes_the_locks_file_keeps_its_calls)
{
    use_sqlite();
    set_flags("hold-long");
    depot owner = serve("depot");
    tell(owner, "note long");
    await_begun("long");
    depot rival = serve("depot");
    for (time_t end = time(NULL) + 2; time(NULL) < end;)
        tell(owner, "reopen calls.db-locks");
    clear_flags("hold-long");
    close_depot(owner);
    close_depot(rival);
    ck_assert_str_eq(words_in("began"), "long");
    assert_no_errors();
}

/* ---- The disk ---- */

TEST(no_temporary_file_is_needed)
{
    use_sqlite();
    run_ok("mkdir temporary && touch -d @0 temporary");
    setenv("SQLITE_TMPDIR", "temporary", true);
    setenv("ASYNC_STORE_LEASE", "1m", true); /* a sanitizer takes long to read such arguments */
    set_flags("fail-a.2");
    put("note big size=3000000; ship a.1 size=300000; ship a.2 size=300000; "
        "publish a.3 size=300000 times=3; refresh b size=300000 times=3 delay=1; "
        "connect; join; sql BEGIN IMMEDIATE; ship a.4 size=300000 times=2; sql COMMIT");
    depot running = serve("depot");
    await_stats("total(.pending + .running) == 0");
    clear_flags("fail-a.2");
    run_ok("asyncctl list && asyncctl retry --all");
    await_drained();
    close_depot(running);
    ck_assert_int_eq(number_from("stat -c %Y temporary"), 0);
}

/* Only this test and its children see the volume. Returns false where that is not permitted. */
static bool mount_volume(const char *folder, const char *size)
{
    return unshare(CLONE_NEWNS) == 0 && mount("", "/", "", MS_REC | MS_PRIVATE, NULL) == 0 &&
           mkdir(folder, 0777) == 0 &&
           mount("none", folder, "tmpfs", 0, format_text("size=%s", size)) == 0;
}

static const char *const fillers[] = {"note small size=500", "ship a.1 size=20000",
                                      "note large size=1000000"};

HEAVY_TEST_LOOP(a_backlog_that_has_filled_its_volume_drains, COUNT_OF(fillers))
{
    use_sqlite();
    if (!mount_volume("volume", "16m")) {
        puts("Not permitted to mount a volume: a full disk is not tested.");
        return;
    }
    setenv("ASYNC_STORE", "sqlite:volume/calls.db", true);
    depot producer = open_depot("ASYNC_STORE_CONSUME=false depot");
    long accepted = 0;
    for (int refused = 0; refused < 20;)
        strcmp(ask(producer, fillers[_i]), "ok") == 0 ? accepted++ : refused++;
    close_depot(producer);
    ck_assert_int_gt(accepted, 0);

    depot running = serve("depot");
    await_drained();
    ck_assert_int_eq(number_from("wc -l <ran"), accepted);
    tell(running, fillers[_i]);
    close_depot(running);
    ck_assert_int_eq(umount2("volume", MNT_DETACH), 0);
}
