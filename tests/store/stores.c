#include "store/stores.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

static void use_store(const char *location)
{
    setenv("PATH", format_text("%s/tests:%s", build_dir, getenv("PATH")), true);
    setenv("ASYNC_STORE", location, true);
    setenv("ASYNC_STORE_LEASE", "1s", true);
}

void use_sqlite(void)
{
    use_store("sqlite:calls.db");
}

/* ---- PostgreSQL ----
 * The first test that needs it starts the shared server, outside its own process group. A keeper
 * reads from a pipe that only the test program holds open, and so learns when that has ended,
 * however it ends. It then stops the server and removes its folder. */

#define SERVER                                                                                     \
    UNPRIVILEGED "postgres -h 127.0.0.1 -k '' -c fsync=off -c full_page_writes=off "               \
                 "-c shared_buffers=32MB -c jit=off"

/* In memory that all tests share. The folder has `blank`, a cluster to copy, and `data`. */
static struct {
    char folder[256];
    int port;
} * shared;
static int lifeline[2];
static pid_t program;

/* This test's. */
static int port;
static const char *database;
static pid_t test, private_server;

__attribute__((constructor)) static void prepare_sharing(void)
{
    program = getpid();
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED || pipe2(lifeline, O_CLOEXEC) != 0)
        abort();
}

static void await_server(int server_port)
{
    run_ok(AWAIT "await pg_isready -h 127.0.0.1 -p %d", server_port);
}

static void start_shared_server(void)
{
    const char *folder = run_ok("printf %%s $(mktemp -dt asyncgen-postgres-XXXXXX)").out;
    int server_port = free_port();
    run_ok("cd %s && chmod 777 . && echo " PASSWORD " >password || exit\n"
           "setsid -f sh -c 'cat; kill -QUIT $(head -n 1 data/postmaster.pid); "
           "flock . rm -rf \"$PWD\"' </proc/%d/fd/%d >keeper.log 2>&1\n" UNPRIVILEGED
           "initdb -D blank -U shop -A scram-sha-256 --pwfile password -E UTF8 --no-sync "
           "--wal-segsize 1 && cp -a blank data &&\n"
           "setsid -f flock . " SERVER " -D data -p %d >server.log 2>&1",
           folder, program, lifeline[0], server_port);
    await_server(server_port);
    ck_assert_uint_lt(strlen(folder), sizeof shared->folder);
    memcpy(shared->folder, folder, strlen(folder) + 1);
    shared->port = server_port;
}

static void prepare_postgres(void)
{
    /* Debian's clients in /usr/bin are a Perl script, which takes longer than any query. */
    const char *programs = run_ok("printf %%s $(pg_config --bindir)").out;
    setenv("PATH", format_text("%s:%s", programs, getenv("PATH")), true);
    test = getpid();

    int lock = open(format_text("/proc/%d/exe", program), O_RDONLY | O_CLOEXEC);
    ck_assert_int_eq(flock(lock, LOCK_EX), 0);
    if (!shared->port)
        start_shared_server();
    close(lock);
}

static const char *url_of(int server_port, const char *name)
{
    return format_text("postgresql://shop:" PASSWORD "@127.0.0.1:%d/%s", server_port, name);
}

static void drop_database(void)
{
    if (getpid() == test) /* not a child that it has forked */
        run("psql -Xc 'DROP DATABASE %s (FORCE)' %s", database, url_of(port, "postgres"));
}

void use_postgres(void)
{
    prepare_postgres();
    port = shared->port;
    database = format_text("test_%d", test);
    run_ok("psql -Xc 'CREATE DATABASE %s' %s", database, url_of(port, "postgres"));
    atexit(drop_database);
    use_store(url_of(port, database));
}

static void quit_private_server(void)
{
    if (private_server && getpid() == test)
        kill(private_server, SIGQUIT);
}

void use_private_postgres(void)
{
    prepare_postgres();
    port = free_port();
    database = "postgres";
    run_ok("chmod a+rx . && mkdir -m 777 server && cp -a %s/blank server/data", shared->folder);
    atexit(quit_private_server);
    start_postgres();
    use_store(url_of(port, database));
}

void start_postgres(void)
{
    private_server = (pid_t)number_from(
        format_text(SERVER " -D server/data -p %d >>server.log 2>&1 & echo $!", port));
    await_server(port);
}

void stop_postgres(void)
{
    ck_assert_msg(private_server, "only a private server may be stopped");
    run_ok(UNPRIVILEGED "pg_ctl -D server/data -m fast stop");
    private_server = 0;
}

static const char *sql_client(void)
{
    return port ? "psql -XqAt -v ON_ERROR_STOP=1 $ASYNC_STORE"
                : "sqlite3 -bail -cmd '.timeout 20000' calls.db";
}

void use_pgbouncer(int sessions)
{
    int pool_port = free_port();
    write_file("users", "\"shop\" \"" PASSWORD "\"\n");
    write_file("pool.ini",
               format_text("[databases]\n%s = host=127.0.0.1 port=%d\n"
                           "[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = "
                           "%d\nunix_socket_dir =\nauth_type = scram-sha-256\n"
                           "auth_file = users\npool_mode = transaction\ndefault_pool_size = %d\n",
                           database, port, pool_port, sessions));
    run_ok(SHELL "chmod a+rx .; PATH=$PATH:/usr/sbin; " UNPRIVILEGED
                 "timeout 120 pgbouncer pool.ini >pool.log 2>&1 & echo $! >pool.pid\n"
                 "await pg_isready -h 127.0.0.1 -p %d",
           pool_port);
    setenv("ASYNC_STORE", url_of(pool_port, database), true);
}

bool is_postgres(void)
{
    return port != 0;
}

void start_shop(const char *name, const char *steps)
{
    run_ok("shop %s >>%s.log 2>&1 & echo $! >%s.pid", steps, name, name);
}

void signal_shop(const char *name, const char *signal)
{
    run_ok("kill -%s $(cat %s.pid)", signal, name);
    /* A thread that is syncing a file outlives the signal, and so do the process's locks. */
    if (strcmp(signal, "KILL") == 0)
        run_ok(AWAIT "is_dead() { ! grep -qs '^State:.[^Z]' /proc/$(cat %s.pid)/task/*/status; }\n"
                     "await is_dead",
               name);
}

void pause_shop(const char *name)
{
    signal_shop(name, "STOP");
    while (!port && run("sqlite3 -cmd '.timeout 200' calls.db 'BEGIN IMMEDIATE'").status != 0) {
        signal_shop(name, "CONT");
        signal_shop(name, "STOP");
    }
}

void await_lines(const char *file, int count)
{
    run_ok(AWAIT "await awk 'END { exit NR < %d }' %s", count, file);
}

void await_rows(const char *query, const char *rows)
{
    const char *found;
    for (int tries = 0; strcmp(found = run_sql(query), rows) != 0 && tries < 3000; tries++)
        usleep(20000);
    ck_assert_str_eq(found, rows);
}

bool set_store_clock(int seconds)
{
    /* It may lose to a process that is paused in a transaction, or to a deadlock. */
    write_file("clock.sql", format_text("%s\nUPDATE async_calls SET due = due - %d * %s;",
                                        port ? "SET lock_timeout = '2s';" : ".timeout 2000",
                                        seconds, port ? "interval '1 s'" : "1000"));
    return run("%s <clock.sql", sql_client()).status == 0;
}

void lock_store(int seconds)
{
    write_file(
        "lock.sql",
        format_text(
            port ? "BEGIN; LOCK async_calls;\n\\! touch locked; sleep %d; rm locked\nCOMMIT;\n"
                 : "BEGIN IMMEDIATE;\n.shell touch locked; sleep %d; rm locked\nCOMMIT;\n",
            seconds));
    run_ok(AWAIT "%s <lock.sql >lock.log 2>&1 & await test -e locked", sql_client());
}

const char *run_sql(const char *statements)
{
    write_file("statements.sql", statements);
    return run_ok("%s <statements.sql", sql_client()).out;
}
