/* Whichever request fails, a stored call that was accepted has run, or waits whole in the store. */
#include "store/stores.h"
#include "sweep/program/calls.h"
#include "sweep/sweep.h"

#include <glob.h>
#include <libpq-fe.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The first two are left for the poller to claim. The last may find its executor busy. */
static void store_calls(void)
{
    for (int number = 0; number < TICKETS; number++) {
        if (number == 1)
            succeeded(async_start());
        (number < 2 ? record : record_if_busy)(number, long_text());
        tickets[number].was_accepted = was_accepted();
    }
    for (int number = 0; number < TICKETS; number++) {
        while (tickets[number].runs == 0 && !faults_have_struck())
            usleep(200);
    }
}

static void start_again_and_store_a_call(void)
{
    if (!succeeded(async_start()))
        REQUIRE(async_start() == ASYNC_OK);
    record(1, long_text());
    while (tickets[1].runs == 0)
        usleep(200);
}

/* ---- The review. There are thousands, so none starts a process. ---- */

#define READ_FILE_ROWS                                                                             \
    "SELECT state, coalesce(json, arguments) FROM async_calls LEFT JOIN async_arguments ON call "  \
    "= id"
#define TAKE_ROWS "DELETE FROM async_calls RETURNING state, arguments"

static bool is_stored[TICKETS];

static int note_row(void *unused, int count, char **values, char **names)
{
    (void)unused, (void)count, (void)names;
    ck_assert_str_ne(values[0], "dead");
    static const char *whole[TICKETS];
    for (int number = 0; number < TICKETS; number++) {
        if (!whole[number])
            whole[number] = format_text("{\"number\": %d, \"text\": \"%s\"}", number, long_text());
        is_stored[number] |= strcmp(values[1], whole[number]) == 0;
    }
    return 0;
}

static void take_rows_from_file(void)
{
    sqlite3 *file;
    ck_assert_int_eq(sqlite3_open("calls.db", &file), SQLITE_OK);
    if (sqlite3_exec(file, READ_FILE_ROWS, note_row, NULL, NULL) != SQLITE_OK)
        assert_contains(sqlite3_errmsg(file), "no such table");
    sqlite3_close(file);
    sqlite3_shutdown(); /* so that the next trial can configure it */

    glob_t files;
    ck_assert_int_eq(glob("calls.db*", 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++)
        unlink(files.gl_pathv[i]);
    globfree(&files);
}

static void take_rows_from_server(void)
{
    static PGconn *server;
    server = server ? server : PQconnectdb(getenv("ASYNC_STORE"));
    PGresult *rows = PQexec(server, TAKE_ROWS);
    ck_assert_str_eq(PQresultErrorMessage(rows), "");
    for (int i = 0; i < PQntuples(rows); i++)
        note_row(NULL, 2, (char *[]){PQgetvalue(rows, i, 0), PQgetvalue(rows, i, 1)}, NULL);
    PQclear(rows);
}

static void review_store(void)
{
    memset(is_stored, 0, sizeof is_stored);
    (is_postgres() ? take_rows_from_server : take_rows_from_file)();
    for (int number = 0; number < TICKETS; number++)
        ck_assert(!tickets[number].was_accepted || tickets[number].runs > 0 || is_stored[number]);
    memset(tickets, 0, TICKETS * sizeof *tickets);
}

/* ---- The sweeps ---- */

static void sweep_store(unsigned kinds, bool lasts)
{
    tickets = mmap(NULL, TICKETS * sizeof *tickets, PROT_READ | PROT_WRITE,
                   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    ck_assert(tickets != MAP_FAILED);
    sweep((scenario){store_calls, NULL, review_store}, (fault){.kinds = kinds, .lasts = lasts});
}

TEST_LOOP(no_stored_call_is_lost_for_lack_of_memory_or_threads, 2)
{
    use_sqlite();
    sweep_store(REQUEST_MEMORY | REQUEST_THREAD | REQUEST_DESCRIPTOR, _i);
}

TEST_LOOP(no_stored_call_is_lost_to_a_failed_write, 2)
{
    use_sqlite();
    sweep_store(REQUEST_WRITE, _i);
}

TEST(a_start_that_lacked_a_descriptor_can_be_repeated)
{
    static ticket fresh[TICKETS];
    tickets = fresh;
    use_sqlite();
    sweep((scenario){start_again_and_store_a_call, NULL, NULL},
          (fault){.kinds = REQUEST_DESCRIPTOR});
}

HEAVY_TEST_LOOP(no_stored_call_is_lost_when_sqlite_lacks_memory, 2)
{
    use_sqlite();
    sweep_store(REQUEST_SQLITE_MEMORY, _i);
}

HEAVY_TEST_LOOP(no_stored_call_is_lost_with_a_connection, 2)
{
    use_postgres();
    run_ok("\"$BUILD_DIR\"/tests/shop start"); /* which makes the tables */
    sweep_store(REQUEST_WRITE, _i);
}
