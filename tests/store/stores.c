#include "store/stores.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define SERVER_PROGRAM UNPRIVILEGED "$(pg_config --bindir)/"

static int port;
static pid_t server, servers_test;

static void use_store(const char *location)
{
    setenv("PATH", format_text("%s/tests:%s", build_dir, getenv("PATH")), true);
    setenv("ASYNC_STORE", location, true);
}

void use_sqlite(void)
{
    use_store("sqlite:calls.db");
}

static void quit_server(void)
{
    if (server && getpid() == servers_test) /* not a child that it has forked */
        kill(server, SIGQUIT);
}

void start_postgres(void)
{
    server = (pid_t)number_from(
        format_text(SERVER_PROGRAM
                    "postgres -D server/data -h 127.0.0.1 -p %d -k '' >>server.log 2>&1 & echo $!",
                    port));
    run_ok(AWAIT "await pg_isready -h 127.0.0.1 -p %d", port);
}

void stop_postgres(void)
{
    run_ok(SERVER_PROGRAM "pg_ctl -D server/data -m fast stop");
    server = 0;
}

void use_postgres(void)
{
    port = free_port();
    write_file("password", PASSWORD);
    run_ok("chmod a+rx . password && mkdir -m 777 server && " SERVER_PROGRAM
           "initdb -D server/data -U shop -A scram-sha-256 --pwfile password -E UTF8 --no-sync");
    servers_test = getpid();
    atexit(quit_server);
    start_postgres();
    use_store(format_text("postgresql://shop:" PASSWORD "@127.0.0.1:%d/postgres", port));
}

const char *run_sql(const char *statements)
{
    write_file("statements.sql", statements);
    return run_ok("%s <statements.sql", port ? "psql -XqAt -v ON_ERROR_STOP=1 $ASYNC_STORE"
                                             : "sqlite3 -bail -cmd '.timeout 10000' calls.db")
        .out;
}
