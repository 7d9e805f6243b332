/* The SQLite store: a write-ahead log, synced at each commit.
 *
 * Beside the database lies a file of one byte. Processes take shared locks on it and beyond it: on
 * the first byte while they wait to write, and on one of their own for as long as they live. They
 * read it to tell each other of new rows. */
#include "os/clock.h"
#include "os/descriptors.h"
#include "os/file_watch.h"
#include "store/driver.h"
#include "store/drivers/sqlite_sql.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sqlite3.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { WAITING_BYTE = 0, OWN_BYTES = 1 << 30, LONGEST_SUFFIX = 8, LOG_CHECK_MS = 10 };

struct store_connection {
    sqlite3 *database;
    sqlite3_stmt *prepared[SQL_COUNT];
    long version;
    instant deadline; /* of the present operation */
    int locks;        /* borrowed, or -1 */
    int watch;        /* on that file, or -1 */
    bool has_waited;
    struct stat file, log;
    instant next_log_check;
    char path[PATH_MAX];
};

static int64_t now_ms(void)
{
    return clock_read(CLOCK_REALTIME) / MILLISECOND;
}

static bool refuse(const store_connection *self, store_error *why, const char *cause,
                   const char *detail)
{
    snprintf(why->text, sizeof why->text, "SQLite store '%.200s': %.120s%s%.60s", self->path, cause,
             *detail ? ": " : "", detail);
    return false;
}

/* Returns `is_done`, having set `why` from the database if that is false. */
static bool explain(const store_connection *self, bool is_done, store_error *why)
{
    if (is_done)
        return true;
    int code = sqlite3_errcode(self->database), cause = sqlite3_system_errno(self->database);
    bool is_systems = (code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && cause != 0;
    return refuse(self, why, sqlite3_errmsg(self->database), is_systems ? strerror(cause) : "");
}

/* ---- Statements ---- */

/* Returns the statement with its values bound, or NULL. In `types`, i is int64_t and t text. */
static sqlite3_stmt *bind(store_connection *self, sql which, const char *types, ...)
{
    sqlite3_stmt **statement = &self->prepared[which];
    if (!*statement &&
        sqlite3_prepare_v2(self->database, statements[which], -1, statement, NULL) != SQLITE_OK)
        return NULL;
    va_list values;
    va_start(values, types);
    for (int i = 0; types[i]; i++) {
        if (types[i] == 'i')
            sqlite3_bind_int64(*statement, i + 1, va_arg(values, int64_t));
        else
            sqlite3_bind_text(*statement, i + 1, va_arg(values, const char *), -1, SQLITE_STATIC);
    }
    va_end(values);
    return *statement;
}

static bool run(sqlite3_stmt *statement)
{
    if (!statement)
        return false;
    sqlite3_step(statement);
    return sqlite3_reset(statement) == SQLITE_OK;
}

/* Stores the first number of the first row, if there is one. */
static bool look_up(sqlite3_stmt *statement, int64_t *number)
{
    if (statement && sqlite3_step(statement) == SQLITE_ROW)
        *number = sqlite3_column_int64(statement, 0);
    return statement && sqlite3_reset(statement) == SQLITE_OK;
}

static void finalize_all(store_connection *self)
{
    for (size_t i = 0; i < SQL_COUNT; i++)
        sqlite3_finalize(self->prepared[i]);
}

static const char *text_at(sqlite3_stmt *statement, int column)
{
    return (const char *)sqlite3_column_text(statement, column);
}

/* ---- The file of locks ---- */

static bool is_same_file(const store_connection *self, const char *suffix, const struct stat *known)
{
    char path[PATH_MAX + LONGEST_SUFFIX];
    snprintf(path, sizeof path, "%s%s", self->path, suffix);
    struct stat now;
    return stat(path, &now) == 0 && now.st_ino == known->st_ino && now.st_dev == known->st_dev;
}

/* It stays open for the process's life, since to close it would say that the process is dead. */
static bool open_locks(store_connection *self, store_error *why)
{
    static atomic_int latest = -1;
    int descriptor = latest;
    struct stat known;
    if (descriptor < 0 || fstat(descriptor, &known) != 0 || !is_same_file(self, "-locks", &known)) {
        char path[PATH_MAX + LONGEST_SUFFIX];
        snprintf(path, sizeof path, "%s-locks", self->path);
        unsigned occupied = descriptors_occupy_standard();
        descriptor = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
        descriptors_vacate(occupied);
        if (descriptor < 0 || fstat(descriptor, &known) != 0 ||
            (known.st_size == 0 && ftruncate(descriptor, 1) != 0))
            return refuse(self, why, "cannot open the file beside it that ends in -locks",
                          strerror(errno));
        /* Whoever may use the database may use this. Only its owner and root can see to that. */
        if (fchmod(descriptor, self->file.st_mode & 0666) == 0 && geteuid() == 0 &&
            fchown(descriptor, self->file.st_uid, self->file.st_gid) != 0)
            errno = 0;
        latest = descriptor;
    }
    self->locks = descriptor;
    return true;
}

/* A consumer that is told too early waits for the write lock, and so for the commit. */
static void tell_consumers(const store_connection *self)
{
    if (pread(self->locks, &(char){0}, 1, 0) < 0)
        errno = 0;
}

static int listen_for_rows(store_connection *self)
{
    char path[PATH_MAX + LONGEST_SUFFIX];
    snprintf(path, sizeof path, "%s-locks", self->path);
    /* Only the path is needed, and an open database would keep its log from being removed. */
    sqlite3_close(self->database);
    self->database = NULL;
    if (self->watch < 0)
        self->watch = file_watch_open(path);
    return self->watch >= 0 && file_watch_clear(self->watch) ? self->watch : -1;
}

static void set_lock(const store_connection *self, off_t byte, short type)
{
    fcntl(self->locks, F_SETLK, &(struct flock){.l_type = type, .l_start = byte, .l_len = 1});
}

/* Returns F_UNLCK if no other process has the byte locked, or -1 if that cannot be told. */
static int lock_on(const store_connection *self, off_t byte)
{
    struct flock other = {.l_type = F_WRLCK, .l_start = byte, .l_len = 1};
    return fcntl(self->locks, F_GETLK, &other) == 0 ? other.l_type : -1;
}

static off_t byte_of(int64_t process)
{
    return (off_t)(1 + (uint64_t)process % OWN_BYTES);
}

static void nap(instant length)
{
    nanosleep(&(struct timespec){.tv_nsec = (long)length}, NULL);
}

/* SQLite's own handler backs off so far that a busy writer always gets in first. */
static int wait_while_busy(void *connection, int count)
{
    store_connection *self = connection;
    if (!self->has_waited)
        set_lock(self, WAITING_BYTE, F_RDLCK);
    self->has_waited = true;
    nap(count < 400 ? 250 * MICROSECOND : MILLISECOND);
    return clock_read(CLOCK_MONOTONIC) < self->deadline;
}

static void stop_waiting(store_connection *self)
{
    if (self->has_waited)
        set_lock(self, WAITING_BYTE, F_UNLCK);
    self->has_waited = false;
}

/* Those who wait go first. But one of them may have been stopped, so not for long. */
static bool begin_writing(store_connection *self)
{
    for (int turn = 0; turn < 8 && lock_on(self, WAITING_BYTE) == F_RDLCK; turn++)
        nap(250 * MICROSECOND);
    bool has_begun = run(bind(self, SQL_BEGIN, ""));
    stop_waiting(self);
    return has_begun;
}

/* ---- Opening ---- */

/* Makes the folders of the default file, private to the user as the XDG rules ask. */
static bool find_default(store_connection *self, const char *program, bool may_create,
                         store_error *why)
{
    const char *state = secure_getenv("XDG_STATE_HOME"), *home = secure_getenv("HOME");
    bool has_state = state && *state == '/';
    if (!has_state && (!home || !*home))
        return refuse(self, why, "none of ASYNC_STORE, XDG_STATE_HOME and HOME is set", "");
    if (snprintf(self->path, sizeof self->path, "%s%s/asyncrt/%s.db", has_state ? state : home,
                 has_state ? "" : "/.local/state", program) >= PATH_MAX)
        return refuse(self, why, strerror(ENAMETOOLONG), "");
    for (char *slash = self->path; may_create && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(self->path, 0700);
        *slash = '/';
    }
    return true;
}

/* The path is made absolute, so that a chdir() does not change its meaning. */
static bool find_file(store_connection *self, const char *path, bool may_create, store_error *why)
{
    if (path && snprintf(self->path, sizeof self->path, "%s", path) >= PATH_MAX)
        return refuse(self, why, strerror(ENAMETOOLONG), "");
    if (path && (!*path || strcmp(path, ":memory:") == 0 || strncmp(path, "file:", 5) == 0))
        return refuse(
            self, why,
            "after sqlite: comes the path of a file, which calls can outlive the process in", "");
    /* Only a new file is opened here: to close an old one would drop the process's locks on it. */
    int created = may_create ? open(self->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;
    int cause = may_create && created < 0 && errno != EEXIST ? errno : 0;
    if (created >= 0)
        close(created);
    char absolute[PATH_MAX];
    if (!realpath(self->path, absolute) || stat(absolute, &self->file) != 0)
        return refuse(self, why, strerror(cause ? cause : errno), "");
    memcpy(self->path, absolute, strlen(absolute) + 1);
    return true;
}

static bool find_store(store_connection *self, const store_request *request, store_error *why)
{
    const char *path = request->location ? strchr(request->location, ':') + 1 : NULL;
    return (path || find_default(self, request->program, !request->is_tool, why)) &&
           find_file(self, path, !request->is_tool, why);
}

static int note_number(void *number, int count, char **values, char **names)
{
    (void)count, (void)names;
    *(long *)number = values[0] ? strtol(values[0], NULL, 10) : 0;
    return 0;
}

static bool execute(store_connection *self, const char *text, long *number)
{
    return sqlite3_exec(self->database, text, number ? note_number : NULL, number, NULL) ==
           SQLITE_OK;
}

/* Two processes that both switch a new file to WAL can be refused without the usual wait. */
static bool use_write_ahead_log(store_connection *self)
{
    for (int count = 0; !execute(self, "PRAGMA journal_mode = WAL", NULL); count++) {
        if (sqlite3_errcode(self->database) != SQLITE_BUSY || !wait_while_busy(self, count))
            return false;
    }
    return execute(self, "PRAGMA synchronous = FULL", NULL);
}

static const char *log_of(const store_connection *self)
{
    return sqlite3_filename_wal(sqlite3_db_filename(self->database, "main"));
}

static bool read_version(store_connection *self)
{
    return execute(self, "SELECT count(*) FROM sqlite_master WHERE name = 'async_schema'",
                   &self->version) &&
           (self->version == 0 ||
            execute(self, "SELECT max(version) FROM async_schema", &self->version));
}

static bool apply_migrations(store_connection *self)
{
    bool is_done = read_version(self);
    for (; is_done && self->version < STORE_SCHEMA_VERSION; self->version++)
        is_done = execute(self, migrations[self->version > 0 ? self->version : 0], NULL);
    return is_done;
}

static const char too_new[] = "its schema is from a newer asyncrt, so it is left untouched";

/* In one transaction, in which another process may turn out to have done it. */
static bool migrate(store_connection *self)
{
    return begin_writing(self) && apply_migrations(self) && run(bind(self, SQL_COMMIT, ""));
}

static bool prepare_file(store_connection *self, bool is_tool, store_error *why)
{
    if (sqlite3_open_v2(self->path, &self->database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                        NULL) != SQLITE_OK ||
        sqlite3_busy_handler(self->database, wait_while_busy, self) != SQLITE_OK ||
        !read_version(self))
        return explain(self, false, why);
    if (self->version > STORE_SCHEMA_VERSION)
        return refuse(self, why, too_new, "");
    if (is_tool)
        return self->version > 0 || refuse(self, why, "it holds no stored calls", "");
    if (sqlite3_db_readonly(self->database, "main"))
        return refuse(self, why, "the file is read-only", "");
    if (!open_locks(self, why) ||
        !explain(self,
                 use_write_ahead_log(self) &&
                     (self->version == STORE_SCHEMA_VERSION || migrate(self)) && read_version(self),
                 why))
        return false;
    return stat(log_of(self), &self->log) == 0 ||
           refuse(self, why, "it cannot have a write-ahead log", strerror(errno));
}

/* Whatever file has the name now would take this one's log for its own. What the log holds goes to
 * this one first, which may only have been moved. */
static void remove_orphaned_log(store_connection *self)
{
    if (self->log.st_ino == 0 || is_same_file(self, "", &self->file) ||
        !is_same_file(self, "-wal", &self->log))
        return;
    execute(self, "ROLLBACK", NULL);
    execute(self, "PRAGMA wal_checkpoint(FULL)", NULL);
    char index[PATH_MAX + LONGEST_SUFFIX];
    snprintf(index, sizeof index, "%s-shm", self->path);
    unlink(index);
    unlink(log_of(self));
}

static void close_store(store_connection *self)
{
    remove_orphaned_log(self);
    stop_waiting(self);
    if (self->watch >= 0)
        close(self->watch);
    finalize_all(self);
    sqlite3_close(self->database); /* which rolls back what has failed */
    free(self);
}

static store_connection *open_store(const store_request *request, store_error *why)
{
    store_connection *self = calloc(1, sizeof *self);
    if (!self) {
        snprintf(why->text, sizeof why->text, "no memory to open the store");
        return NULL;
    }
    self->locks = self->watch = -1;
    self->deadline = clock_add(clock_read(CLOCK_MONOTONIC), request->open_ms);
    unsigned occupied = descriptors_occupy_standard();
    bool is_open = find_store(self, request, why) && prepare_file(self, request->is_tool, why);
    descriptors_vacate(occupied);
    if (is_open)
        return self;
    close_store(self);
    return NULL;
}

static void locate(const store_connection *self, char *location, size_t size)
{
    snprintf(location, size, "sqlite:%s", self->path);
}

/* ---- A transaction ---- */

/* Sets `*due` for a job's next row, or to -1 if the last has not ended, or a probe finds none
 * missed. */
static bool time_job(store_connection *self, const store_insert *call, int64_t now, int64_t *due)
{
    sqlite3_stmt *job = bind(self, SQL_FIND_JOB, "ti", call->function, (int64_t)call->period);
    *due = call->is_probe ? -1 : now;
    if (job && sqlite3_step(job) == SQLITE_ROW) {
        int64_t next = sqlite3_column_int64(job, 0), latest = now + call->period;
        *due = sqlite3_column_int(job, 1) ? -1
               : next <= now              ? now
               : call->is_probe           ? -1
               : next > latest            ? latest
                                          : next;
    }
    return job && sqlite3_reset(job) == SQLITE_OK;
}

/* Sets `*due` to -1 unless this process is the first to fire for that time. */
static bool note_firing(store_connection *self, const store_insert *call, int64_t *due)
{
    enum { DAY = 86400 };
    int64_t last = INT64_MAX;
    if (!look_up(bind(self, SQL_LAST_FIRING, "t", call->schedule), &last) ||
        !run(bind(self, SQL_FORGET_FIRINGS, "ti", call->schedule, call->firing)) ||
        !run(bind(self, SQL_ADD_FIRING, "ti", call->schedule, call->firing)))
        return false;
    if (call->is_probe && last >= call->firing) {
        *due = -1;
        return true;
    }
    bool is_done = run(bind(self, SQL_FORGET_FIRINGS, "ti", call->function, call->firing - DAY)) &&
                   run(bind(self, SQL_ADD_FIRING, "ti", call->function, call->firing));
    *due = sqlite3_changes(self->database) > 0 ? *due : -1;
    return is_done;
}

static bool insert(store_connection *self, store_insert *call, int64_t now, const char *runner)
{
    int64_t due = call->at * 1000 > now ? call->at * 1000 : now + call->delay, has_equal = 0,
            is_paused = 0;
    call->id = 0;
    if ((call->firing && !note_firing(self, call, &due)) ||
        (call->period && !time_job(self, call, now, &due)) ||
        (call->unique_key &&
         !look_up(bind(self, SQL_FIND_EQUAL, "tt", call->function, call->unique_key),
                  &has_equal)) ||
        (call->token && !look_up(bind(self, SQL_FIND_PAUSE, "t", call->function), &is_paused)))
        return false;
    if (due < 0 || has_equal)
        return true;
    call->token = is_paused ? 0 : call->token;
    if (!run(bind(self, SQL_INSERT, "tttiiitittt", call->function, call->signature, call->arguments,
                  now, call->token ? now + LEASE_MS : due, call->token, call->context,
                  (int64_t)call->timeout, call->serial_key, call->unique_key, runner)))
        return false;
    call->id = sqlite3_last_insert_rowid(self->database);
    call->due_in = (long)(due - now);
    return call->period == 0 ||
           run(bind(self, SQL_SAVE_JOB, "tiiii", call->function, (int64_t)call->period,
                    (int64_t)call->is_delay, due + call->period, call->id));
}

static bool apply_outcome(store_connection *self, const store_outcome *outcome, int64_t now)
{
    outcome_kind kind = outcome->kind;
    if (outcome->may_be_job && !run(bind(self, SQL_END_JOB, "ii", now, outcome->id)))
        return false;
    if (outcome->ends_turn && !run(bind(self, SQL_END_TURN, "ii", outcome->id, outcome->token)))
        return false;
    if (kind == OUTCOME_UNFIT)
        return run(bind(self, SQL_UNFIT, "ttiii", outcome->signature, outcome->error, now,
                        outcome->id, outcome->token));
    if (kind == OUTCOME_STRAY || kind == OUTCOME_NO_STRAY)
        return run(bind(self, kind == OUTCOME_STRAY ? SQL_STRAY : SQL_NO_STRAY, "tt",
                        outcome->function, outcome->signature));
    if (kind == OUTCOME_DONE)
        return run(bind(self, SQL_DELETE, "ii", outcome->id, outcome->token));
    if (kind == OUTCOME_UNCLAIM)
        return run(bind(self, SQL_UNCLAIM, "ii", now, outcome->token));
    if (kind == OUTCOME_EXPIRE || kind == OUTCOME_BURY)
        return run(bind(self, SQL_REAP, "iiii", outcome->token, outcome->id,
                        (int64_t)(kind == OUTCOME_BURY), now));
    return run(bind(self, SQL_PUT_BACK, "titiiii", kind == OUTCOME_DEAD ? "dead" : "pending",
                    (int64_t)(kind != OUTCOME_RELEASE), outcome->error, now,
                    (int64_t)outcome->delay, outcome->id, outcome->token));
}

static bool renew(store_connection *self, store_renewal *lease, int64_t now)
{
    bool is_done = run(bind(self, SQL_RENEW, "iiii", now + LEASE_MS, (int64_t)lease->is_excused,
                            lease->id, lease->token));
    lease->is_kept = sqlite3_changes(self->database) > 0;
    return is_done;
}

static bool claim(store_connection *self, const store_claim *wanted, int64_t now,
                  const char *runner)
{
    sqlite3_stmt *rows = bind(self, SQL_CLAIM, "tiiiiit", wanted->keys, (int64_t)wanted->limit, now,
                              wanted->token, (int64_t)wanted->order, now + LEASE_MS, runner);
    while (rows && sqlite3_step(rows) == SQLITE_ROW)
        wanted->visit(&(store_row){sqlite3_column_int64(rows, 0), sqlite3_column_int(rows, 1),
                                   text_at(rows, 2), text_at(rows, 3), text_at(rows, 4),
                                   .deaths = sqlite3_column_int(rows, 5),
                                   .crashes = sqlite3_column_int(rows, 6),
                                   .context = text_at(rows, 7),
                                   .timeout = (long)sqlite3_column_int64(rows, 8),
                                   .has_serial_key = sqlite3_column_int(rows, 9)},
                      wanted->context);
    return rows && sqlite3_reset(rows) == SQLITE_OK;
}

static bool make_ready(store_connection *self, int64_t now, long *next)
{
    int64_t due = -1;
    bool is_done =
        run(bind(self, SQL_READY, "i", now)) && look_up(bind(self, SQL_NEXT_DUE, ""), &due);
    *next = due < 0 ? -1 : due - now < INT_MAX ? (long)(due - now) : INT_MAX;
    return is_done;
}

static bool write_batch(store_connection *self, const store_batch *batch)
{
    const store_upkeep *upkeep = &batch->upkeep;
    if (!batch->inserts && !batch->outcomes && upkeep->renewal_count == 0 && !upkeep->readies &&
        !upkeep->claims && !upkeep->is_whole_census)
        return true;
    bool is_done = begin_writing(self);
    int64_t now = now_ms();
    for (store_insert *each = batch->inserts; each && is_done; each = each->next)
        is_done = insert(self, each, now, batch->runner);
    for (const store_outcome *each = batch->outcomes; each && is_done; each = each->next)
        is_done = apply_outcome(self, each, now);
    for (size_t i = 0; i < upkeep->renewal_count && is_done; i++)
        is_done = renew(self, &upkeep->renewals[i], now);
    int64_t has_unseen = 0, has_ready = 0;
    is_done = is_done && (!upkeep->readies || make_ready(self, now, upkeep->readies)) &&
              (!upkeep->is_whole_census || run(bind(self, SQL_MEND_LINES, ""))) &&
              (!upkeep->gives_turns || look_up(bind(self, SQL_ANY_UNSEEN, ""), &has_unseen)) &&
              (!has_unseen || run(bind(self, SQL_GIVE_TURNS, ""))) &&
              (!upkeep->claims || look_up(bind(self, SQL_ANY_READY, ""), &has_ready));
    for (const store_claim *each = upkeep->claims; each && has_ready && is_done; each = each->next)
        is_done = claim(self, each, now, batch->runner);
    return is_done;
}

static bool visit_owners(store_connection *self, const store_batch *batch)
{
    sqlite3_stmt *owners = bind(self, SQL_OWNERS, "");
    while (owners && sqlite3_step(owners) == SQLITE_ROW) {
        store_owner owner = {sqlite3_column_int64(owners, 0), sqlite3_column_int64(owners, 1),
                             .state = OWNER_DISCONNECTED};
        owner.has_expired = owner.stamp <= now_ms();
        if (owner.process < 0) {
            int held =
                owner.process == batch->process ? F_RDLCK : lock_on(self, byte_of(owner.process));
            owner.state = held == F_UNLCK ? OWNER_DEAD : held < 0 ? OWNER_UNKNOWN : OWNER_ALIVE;
        }
        batch->upkeep.visit_owner(&owner);
    }
    return owners && sqlite3_reset(owners) == SQLITE_OK;
}

static bool visit_groups(store_connection *self, const store_upkeep *upkeep)
{
    int64_t has_ready = upkeep->is_whole_census;
    if (!has_ready && !look_up(bind(self, SQL_ANY_READY, ""), &has_ready))
        return false;
    if (!has_ready)
        return true;
    sqlite3_stmt *groups = bind(self, upkeep->is_whole_census ? SQL_CENSUS : SQL_READY_GROUPS, "");
    while (groups && sqlite3_step(groups) == SQLITE_ROW) {
        store_group group = {text_at(groups, 0),
                             text_at(groups, 1),
                             sqlite3_column_int64(groups, 2),
                             sqlite3_column_int(groups, 3),
                             sqlite3_column_int64(groups, 4),
                             text_at(groups, 5)};
        if (!group.function || !group.signature)
            return false;
        upkeep->visit_group(&group, upkeep->context);
    }
    return groups && sqlite3_reset(groups) == SQLITE_OK;
}

/* What is written to a file that has lost its name reaches nobody. To stat() the log makes its next
 * write and sync slower, so between times it only has to exist. */
static bool is_in_place(store_connection *self, store_error *why)
{
    instant now = clock_read(CLOCK_MONOTONIC);
    bool is_due = now >= self->next_log_check;
    if (is_due)
        self->next_log_check = clock_add(now, LOG_CHECK_MS);
    return (is_same_file(self, "", &self->file) &&
            (is_due ? is_same_file(self, "-wal", &self->log) : access(log_of(self), F_OK) == 0)) ||
           refuse(self, why, "the file was deleted or replaced while it was open", "");
}

static bool commit(store_connection *self, const store_batch *batch, store_error *why)
{
    const store_upkeep *upkeep = &batch->upkeep;
    self->deadline = clock_add(clock_read(CLOCK_MONOTONIC), batch->timeout_ms);
    if (!is_in_place(self, why) || (upkeep->visit_owner && !open_locks(self, why)))
        return false;
    set_lock(self, byte_of(batch->process), F_RDLCK);
    bool is_done = write_batch(self, batch) &&
                   (!upkeep->visit_owner || visit_owners(self, batch)) &&
                   (sqlite3_get_autocommit(self->database) || run(bind(self, SQL_COMMIT, ""))) &&
                   (!upkeep->visit_group || visit_groups(self, upkeep));
    stop_waiting(self);
    if (is_done && batch->has_news)
        tell_consumers(self);
    return explain(self, is_done, why) && is_in_place(self, why);
}

/* ---- Looking, and changing by hand ---- */

/* A row at a time, and a copy of it: a visitor that blocks must not hold a transaction open, or the
 * log would grow for as long. */
static bool list(store_connection *self, const store_filter *filter, store_visitor *visit,
                 void *context, store_error *why)
{
    enum { TEXTS = 9 };
    for (store_row row = {.id = filter->id > 0 ? filter->id - 1 : 0};
         filter->id == 0 || row.id < filter->id;) {
        sqlite3_stmt *next = bind(self, self->version == 1 ? SQL_LIST_IN_1 : SQL_LIST, "itti",
                                  filter->id, filter->state, filter->function, row.id);
        if (!next || sqlite3_step(next) != SQLITE_ROW)
            return explain(self, next && sqlite3_reset(next) == SQLITE_OK, why);
        char *texts[TEXTS];
        bool is_whole = true;
        for (int i = 0; i < TEXTS; i++) {
            const char *text = text_at(next, 2 + i);
            texts[i] = text ? strdup(text) : NULL;
            is_whole &= !text || texts[i];
        }
        row = (store_row){sqlite3_column_int64(next, 0),
                          sqlite3_column_int(next, 1),
                          texts[0],
                          texts[1],
                          texts[2],
                          .state = texts[3],
                          .error = texts[4],
                          .created = texts[5],
                          .due = texts[6],
                          .runner = texts[7],
                          .started = texts[8]};
        sqlite3_reset(next);
        if (is_whole)
            visit(&row, context);
        for (int i = 0; i < TEXTS; i++)
            free(texts[i]);
        if (!is_whole)
            return refuse(self, why, strerror(ENOMEM), "");
    }
    return true;
}

static bool is_migrated(const store_connection *self, store_error *why)
{
    return self->version > 1 ||
           refuse(self, why, "start a program of this release first, which migrates it", "");
}

static bool change(store_connection *self, const store_filter *filter, store_change what,
                   int64_t *count, store_error *why)
{
    bool is_old = self->version == 1;
    const sql by_change[] = {[CHANGE_RETRY] = is_old ? SQL_RETRY_CHOSEN_IN_1 : SQL_RETRY_CHOSEN,
                             [CHANGE_DELETE] = SQL_DELETE_CHOSEN,
                             [CHANGE_PAUSE] = SQL_PAUSE,
                             [CHANGE_RESUME] = SQL_RESUME};
    if (what >= CHANGE_PAUSE && !is_migrated(self, why))
        return false;
    bool is_done = begin_writing(self) &&
                   run(bind(self, by_change[what], what >= CHANGE_PAUSE ? "itt" : "itti",
                            filter->id, filter->state, filter->function, now_ms()));
    *count = sqlite3_changes(self->database);
    is_done = is_done && (is_old || run(bind(self, SQL_MEND_LINES, ""))) &&
              run(bind(self, SQL_COMMIT, ""));
    if (is_done && !is_old && open_locks(self, &(store_error){""}))
        tell_consumers(self);
    return explain(self, is_done, why);
}

static bool tally(store_connection *self, store_tally_visitor *visit, void *context,
                  store_error *why)
{
    if (!is_migrated(self, why))
        return false;
    sqlite3_stmt *rows = bind(self, SQL_TALLY, "i", now_ms());
    while (rows && sqlite3_step(rows) == SQLITE_ROW && text_at(rows, 0))
        visit(&(store_tally){text_at(rows, 0), sqlite3_column_int64(rows, 1),
                             sqlite3_column_int64(rows, 2), sqlite3_column_int64(rows, 3),
                             sqlite3_column_int64(rows, 4), sqlite3_column_int64(rows, 5),
                             sqlite3_column_int(rows, 6), sqlite3_column_int64(rows, 7)},
              context);
    return explain(self, rows && sqlite3_reset(rows) == SQLITE_OK, why);
}

/* ---- Through a connection of the program's ---- */

static bool identify(const store_request *request, char *identity, store_error *why)
{
    _Static_assert(PATH_MAX <= STORE_IDENTITY_SIZE, "an identity is a path");
    store_connection found = {0};
    return find_store(&found, request, why) && memcpy(identity, found.path, sizeof found.path);
}

/* It is never closed: finalize_all() ends it. */
static store_connection borrow(void *theirs, const char *identity)
{
    store_connection borrowed = {.database = theirs, .locks = -1, .watch = -1};
    snprintf(borrowed.path, sizeof borrowed.path, "%s", identity);
    return borrowed;
}

static async_status recognise(void *theirs, const char *identity, store_error *why)
{
    store_connection borrowed = borrow(theirs, identity);
    const char *path = sqlite3_db_filename(theirs, "main");
    if (path && stat(path, &borrowed.file) == 0 && is_same_file(&borrowed, "", &borrowed.file))
        return ASYNC_OK;
    refuse(&borrowed, why, "the connection is to another database", "");
    return ASYNC_INVALID;
}

/* Before anything is read, or a commit in between would doom the transaction. The connection may
 * have no busy handler. A store without its tables gets the lock when they are made. */
static bool take_write_lock(store_connection *self)
{
    for (int count = 0;
         !execute(self, "UPDATE main.async_schema SET version = version WHERE 0", NULL); count++) {
        if (sqlite3_extended_errcode(self->database) != SQLITE_BUSY ||
            !wait_while_busy(self, count))
            return sqlite3_errcode(self->database) == SQLITE_ERROR;
    }
    return true;
}

static bool locks_out_others(void *theirs)
{
    return sqlite3_txn_state(theirs, "main") == SQLITE_TXN_WRITE;
}

/* It brings the tables with it, since no other connection can make them while this one writes. */
static bool insert_through(void *theirs, const char *identity, store_insert *row, long timeout_ms,
                           store_error *why)
{
    store_connection borrowed = borrow(theirs, identity), *self = &borrowed;
    self->deadline = clock_add(clock_read(CLOCK_MONOTONIC), timeout_ms);
    int64_t last_row = sqlite3_last_insert_rowid(theirs), changes = sqlite3_changes(theirs);
    bool was_in_transaction = !sqlite3_get_autocommit(theirs);
    bool is_open = (stat(self->path, &self->file) == 0 || refuse(self, why, strerror(errno), "")) &&
                   open_locks(self, why);
    if (!is_open || !explain(self, execute(self, "SAVEPOINT async_call", NULL), why))
        return false;

    bool is_done = explain(self, take_write_lock(self) && apply_migrations(self), why) &&
                   (self->version == STORE_SCHEMA_VERSION || refuse(self, why, too_new, "")) &&
                   explain(self,
                           insert(self, row, now_ms(), NULL) &&
                               /* The only way to set what sqlite3_changes() returns. */
                               (sqlite3_changes(theirs) == changes ||
                                run(bind(self, SQL_REPEAT_CHANGES, "i", changes))) &&
                               execute(self, "RELEASE async_call", NULL),
                           why);
    stop_waiting(self);
    finalize_all(self);
    if (!is_done)
        execute(self,
                was_in_transaction ? "ROLLBACK TO async_call; RELEASE async_call" : "ROLLBACK",
                NULL);
    sqlite3_set_last_insert_rowid(theirs, last_row);
    if (is_done)
        tell_consumers(self);
    return is_done;
}

const store_driver async_store_sqlite = {
    .schemes = (const char *const[]){"sqlite:", NULL},
    .lease_ms = LEASE_MS,
    .poll_ms = 300,
    .open = open_store,
    .close = close_store,
    .locate = locate,
    .commit = commit,
    .listen = listen_for_rows,
    .list = list,
    .change = change,
    .tally = tally,
    .identify = identify,
    .recognise = recognise,
    .locks_out_others = locks_out_others,
    .insert_through = insert_through,
};
