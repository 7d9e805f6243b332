/* historian BACKEND FIRST_SEED SEEDS JOBS: plays stories side by side, and checks their logs.
 *
 * With one seed, it prints the log. A story that fails leaves its folder, with the log as text.
 * PostgreSQL is the server that libpq's variables name. PATIENCE is the longest wait, in seconds.
 */
#include "histories/checker/checker.h"
#include "histories/story/stage.h"
#include "histories/story/story.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libpq-fe.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *const backends[BACKENDS] = {"memory", "test", "sqlite", "postgres"};

static void execute(const char *database, const char *statement)
{
    PGconn *connection = PQconnectdb(database);
    PGresult *result = PQexec(connection, statement);
    if (PQresultStatus(result) != PGRES_COMMAND_OK)
        errx(2, "%s: %s", statement, PQerrorMessage(connection));
    PQclear(result);
    PQfinish(connection);
}

/* A database is dear, so the stories that play in one seat use it in turn. They cannot share it at
 * one time, since they would hear each other's notifications. */
static void use_empty_database(int seat, bool is_first)
{
    char url[64], create[64];
    snprintf(url, sizeof url, "postgresql:///history_%d_%d", getppid(), seat);
    snprintf(create, sizeof create, "CREATE DATABASE %s", strrchr(url, '/') + 1);
    if (is_first)
        execute("dbname=postgres", create);
    execute(url,
            "SET client_min_messages = error; DROP SCHEMA public CASCADE; CREATE SCHEMA public");
    setenv("ASYNC_STORE", url, true);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

/* Returns 0 in the child, which does not outlive its parent. */
static pid_t start_child(void)
{
    fflush(NULL);
    pid_t child = fork();
    if (child < 0)
        err(2, "cannot fork");
    if (child == 0)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    return child;
}

static bool plays_to_its_end(int seed)
{
    if (start_child() == 0) {
        if (freopen("stderr", "a", stderr))
            play_story(seed);
        exit(0);
    }
    int status;
    return wait(&status) > 0 && status == 0;
}

/* The story's last words are among the services' reports. */
static void print_last_words(const char *prefix)
{
    FILE *reports = fopen("stderr", "r");
    for (char line[512]; reports && fgets(line, sizeof line, reports);) {
        if (strstr(line, program_invocation_short_name) == line)
            printf("%s%s", prefix, strchr(line, ':'));
    }
    if (reports)
        fclose(reports);
}

static void keep_evidence(const char *prefix, const char *folder)
{
    FILE *text = fopen("log.txt", "w");
    if (!text)
        err(2, "cannot write in %s", folder);
    print_log(text);
    fclose(text);
    printf("%s: see log.txt and stderr in %s\n", prefix, folder);
}

static bool try_seed(int seed, bool shows_log)
{
    char prefix[32], folder[PATH_MAX];
    const char *parent = getenv("TMPDIR");
    snprintf(prefix, sizeof prefix, "%s, seed %d", backends[stage], seed);
    snprintf(folder, sizeof folder, "%s/history-%s-%d-XXXXXX", parent ? parent : "/tmp",
             backends[stage], seed);
    if (!mkdtemp(folder) || chdir(folder) != 0)
        err(2, "cannot create %s", folder);

    bool has_ended = plays_to_its_end(seed);
    if (shows_log)
        print_log(stdout);
    if (!has_ended)
        print_last_words(prefix);
    bool is_clean = check_rules(stdout, prefix) == 0 && has_ended;
    if (is_clean)
        nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    else
        keep_evidence(prefix, folder);
    return is_clean;
}

static int number_in(const char *text)
{
    return (int)strtol(text, NULL, 10);
}

static void set_stage(const char *name)
{
    while (strcmp(backends[stage], name) != 0) {
        if (++stage == BACKENDS)
            errx(2, "the backends are memory, test, sqlite and postgres");
    }
    const char *patience = getenv("PATIENCE");
    if (patience)
        patience_ms = number_in(patience) * 1000;
    setenv("ASYNC_STORE", "sqlite:calls.db", true);
    if (stage >= SQLITE)
        setenv("ASYNC_STORE_TIMEOUT", "10m", true); /* the story's patience ends first */
}

int main(int argc, char **argv)
{
    if (argc != 5)
        errx(2, "usage: historian BACKEND FIRST_SEED SEEDS JOBS");
    set_stage(argv[1]);
    int first = number_in(argv[2]), seeds = number_in(argv[3]), seats = number_in(argv[4]);

    /* Each seat sends a byte for each clean story. */
    int tally[2];
    if (pipe2(tally, O_CLOEXEC) != 0)
        err(2, "cannot make a pipe");
    for (int seat = 0; seat < seats; seat++) {
        if (start_child() != 0)
            continue;
        for (int i = seat; i < seeds; i += seats) {
            if (stage == POSTGRES)
                use_empty_database(seat, i == seat);
            if (try_seed(first + i, seeds == 1) && write(tally[1], "", 1) != 1)
                err(2, "cannot report");
        }
        return 0;
    }
    close(tally[1]);
    int clean = 0;
    for (char mark; read(tally[0], &mark, 1) == 1;)
        clean++;
    while (wait(NULL) > 0)
        continue;
    printf("%s: %d of %d histories are clean\n", backends[stage], clean, seeds);
    return clean != seeds;
}
