/* Measures the store that ASYNC_STORE names, and prints:
 *   plain N      rows per second from a loop that inserts and commits
 *   callers N    durable calls per second from N threads, each stored, run and deleted
 *   batch N      the same, with all the calls in one batch
 *   behind N     the median ms to count the batch "large", and to run a call, beside many that wait
 *   drain N      the peak memory, in KiB, for running N calls that are in the store
 *   beside N     calls per second with new keys, while N wait for one key; it leaves those behind
 *   wake N       the median ms from another process's call to its run, and idle CPU in ms a second
 *   store N      nothing: it only stores N calls
 *   seed 1       nothing: it stores a call of low priority for "large" */
#include "bench/measure.h"
#include "bench/stored_calls.h"
#include "stored_calls.async.h"

#include <asyncrt.h>
#include <libpq-fe.h>
#include <pthread.h>
#include <sqlite3.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CALLS_PER_THREAD = 1000,
    MOST_THREADS = 64,
    SUMMING_MS = 12000 /* for a million changes on PostgreSQL */
};

#define CREATE "CREATE TABLE IF NOT EXISTS plain (function text, arguments text)"
#define INSERT                                                                                     \
    "INSERT INTO plain VALUES ('handle_order', '{\"id\": 1, \"customer\": \"a@example.org\"}')"

static double insert_into_sqlite(const char *path, int rows)
{
    sqlite3 *database;
    sqlite3_stmt *insert = NULL;
    sqlite3_open(path, &database);
    sqlite3_exec(database, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;" CREATE, NULL,
                 NULL, NULL);
    sqlite3_prepare_v2(database, INSERT, -1, &insert, NULL);
    double start = now();
    for (int i = 0; i < rows; i++)
        expect(sqlite3_step(insert) == SQLITE_DONE, "a row is inserted");
    double taken = now() - start;
    sqlite3_finalize(insert);
    sqlite3_close(database);
    return taken;
}

static double insert_into_postgres(const char *url, int rows)
{
    PGconn *server = PQconnectdb(url);
    PQclear(PQexec(server, "SET client_min_messages = error;" CREATE));
    PQclear(PQprepare(server, "", INSERT, 0, NULL));
    double start = now();
    for (int i = 0; i < rows; i++) {
        PGresult *result = PQexecPrepared(server, "", 0, NULL, NULL, NULL, 0);
        expect(PQresultStatus(result) == PGRES_COMMAND_OK, "a row is inserted");
        PQclear(result);
    }
    double taken = now() - start;
    PQfinish(server);
    return taken;
}

static async_options options;

static void place_orders(int count)
{
    for (int id = 0; id < count; id++) {
        async_future *call = handle_order_async_with(&options, id, "a@example.org");
        expect(async_wait(call) == ASYNC_STORED, "a call is stored");
        async_release(call);
    }
}

static void *be_a_caller(void *unused)
{
    place_orders(CALLS_PER_THREAD);
    return unused;
}

static void await_orders(int count)
{
    while (count > 0)
        count -= sem_wait(&orders_handled) == 0;
}

static double call_from_threads(int count)
{
    pthread_t threads[MOST_THREADS];
    expect(count <= MOST_THREADS && async_start() == ASYNC_OK, "the store opens");
    double start = now();
    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, be_a_caller, NULL);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    await_orders(count * CALLS_PER_THREAD);
    return now() - start;
}

static long drain(int count)
{
    struct rusage usage;
    expect(async_start() == ASYNC_OK, "the store opens");
    await_orders(count);
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

static void *queue_for_account_0(void *count)
{
    for (int i = 0; i < *(const int *)count; i++)
        handle_in_order(0);
    return NULL;
}

static void call_beside_backlog(int backlog)
{
    pthread_t threads[MOST_THREADS];
    int share = backlog / MOST_THREADS;
    expect(async_start() == ASYNC_OK, "the store opens");
    handle_in_order(0);
    for (int i = 0; i < MOST_THREADS; i++)
        pthread_create(&threads[i], NULL, queue_for_account_0, &share);
    for (int i = 0; i < MOST_THREADS; i++)
        pthread_join(threads[i], NULL);
    double start = now();
    for (int i = 1; i <= CALLS_PER_THREAD; i++)
        handle_in_order(i);
    await_orders(CALLS_PER_THREAD);
    printf("%.0f\n", CALLS_PER_THREAD * 1e9 / (now() - start));
    fflush(stdout);
    _Exit(0);
}

/* Each call is stored by the usual way, and then claimed from among the rows that wait. */
static void measure_behind_backlog(int count)
{
    enum { MOST = 1000 };
    double counting[MOST], claiming[MOST];
    expect(count <= MOST && async_start() == ASYNC_OK, "the store opens");
    rest(SUMMING_MS);
    for (int i = 0; i < count; i++) {
        double start = now();
        expect(async_batch_count("large", &(async_batch_counts){0}) == ASYNC_OK, "it is counted");
        counting[i] = now() - start;
        start = now();
        handle_in_order(i + 1);
        await_orders(1);
        claiming[i] = now() - start;
    }
    printf("%.2f %.2f\n", median(counting, (size_t)count) / 1e6,
           median(claiming, (size_t)count) / 1e6);
    fflush(stdout);
    _Exit(0);
}

/* The other process makes a call for each byte that it reads. */
static void measure_wake_ups(int count)
{
    enum { MOST = 1000, IDLE_SECONDS = 3 };
    double delays[MOST];
    int orders[2];
    expect(count <= MOST && pipe(orders) == 0, "there is a pipe");
    if (fork() == 0) {
        setenv("ASYNC_STORE_CONSUME", "false", true);
        close(orders[1]);
        while (read(orders[0], &(char){0}, 1) == 1)
            place_orders(1);
        exit(0);
    }
    expect(async_start() == ASYNC_OK, "the store opens");
    for (int i = 0; i < count; i++) {
        rest(23);
        double start = now();
        expect(write(orders[1], "", 1) == 1, "the other process listens");
        await_orders(1);
        delays[i] = now() - start;
    }
    close(orders[1]);
    wait(NULL);
    rest(500);
    double before = nanoseconds(CLOCK_PROCESS_CPUTIME_ID);
    rest(IDLE_SECONDS * 1000L);
    printf("%.2f %.2f\n", median(delays, (size_t)count) / 1e6,
           (nanoseconds(CLOCK_PROCESS_CPUTIME_ID) - before) / IDLE_SECONDS / 1e6);
}

int main(int argc, char **argv)
{
    const char *store = getenv("ASYNC_STORE");
    expect(argc == 3 && store, "a store, a measure and a count are named");
    int count = (int)strtol(argv[2], NULL, 10);
    sem_init(&orders_handled, 0, 0);
    options.batch = strcmp(argv[1], "batch") == 0 ? "one" : NULL;
    if (strcmp(argv[1], "plain") == 0)
        printf("%.0f\n",
               count * 1e9 /
                   (strncmp(store, "sqlite:", 7) == 0 ? insert_into_sqlite(store + 7, count)
                                                      : insert_into_postgres(store, count)));
    else if (strcmp(argv[1], "callers") == 0 || options.batch)
        printf("%.0f\n", count * 1e9 * CALLS_PER_THREAD / call_from_threads(count));
    else if (strcmp(argv[1], "drain") == 0)
        printf("%ld\n", drain(count));
    else if (strcmp(argv[1], "beside") == 0)
        call_beside_backlog(count);
    else if (strcmp(argv[1], "behind") == 0)
        measure_behind_backlog(count);
    else if (strcmp(argv[1], "seed") == 0)
        async_release(tidy_async_with(&(async_options){.batch = "large", .delay = 86400000}));
    else if (strcmp(argv[1], "wake") == 0)
        measure_wake_ups(count);
    else
        place_orders(count);
    return 0;
}
