/* The SQLite store: a write-ahead log, synced at each commit.
 *
 * Beside the database lies a file of one byte. Processes take shared locks on it and beyond it: on
 * the first byte while they wait to write, and on one of their own for as long as they live. They
 * read it to tell each other of new rows. */
#include "os/clock.h"
#include "os/descriptors.h"
#include "os/file_watch.h"
#include "store/drivers/sqlite_sql.h"

#include <limits.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

enum { WAITING_BYTE = 0, OWN_BYTES = 1 << 30, LONGEST_SUFFIX = 8, LOG_CHECK_MS = 10 };

typedef struct {
    store_connection base;
    sqlite3 *database;
    sqlite3_stmt *prepared[SQL_COUNT][2]; /* the text of one may be two statements */
    long version, page_size;
    bool has_log;
    int log_pages; /* after the last commit */
    bool is_roomy; /* the volume has just shown room for far more than the log */

    /* Of the present operation. */
    instant deadline;
    int64_t now;
    store_error *why;
    bool has_failed, has_waited, blocks_checkpoints;

    int64_t process;
    int locks; /* borrowed, or -1 */
    int watch; /* on that file, or -1 */
    struct stat file, log;
    instant next_log_check;
    char path[PATH_MAX];
} connection;

static void begin_operation(connection *self, long ms, store_error *why)
{
    self->deadline = clock_add(clock_read(CLOCK_MONOTONIC), ms);
    self->now = clock_read(CLOCK_REALTIME) / MILLISECOND;
    self->why = why;
    self->has_failed = false;
}

/* Keeps the first cause, and returns false. */
static bool refuse(connection *self, const char *cause, const char *detail)
{
    if (!self->has_failed)
        snprintf(self->why->text, sizeof self->why->text, "SQLite store '%.200s': %.120s%s%.60s",
                 self->path, cause, *detail ? ": " : "", detail);
    self->has_failed = true;
    return false;
}

/* Returns `is_done`. If that is false, the operation fails with the database's error. */
static bool check(connection *self, bool is_done)
{
    if (is_done)
        return true;
    int code = sqlite3_errcode(self->database), cause = sqlite3_system_errno(self->database);
    bool is_systems = (code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && cause != 0;
    return refuse(self, sqlite3_errmsg(self->database), is_systems ? strerror(cause) : "");
}

/* ---- Statements ---- */

static int note_number(void *number, int count, char **values, char **names)
{
    (void)count, (void)names;
    *(long *)number = values[0] ? strtol(values[0], NULL, 10) : 0;
    return 0;
}

/* Stores the first number of the last row, unless `number` is NULL. */
static bool execute(connection *self, const char *text, long *number)
{
    return sqlite3_exec(self->database, text, number ? note_number : NULL, number, NULL) ==
           SQLITE_OK;
}

static void bind(const connection *self, sqlite3_stmt *statement, const store_value *values)
{
    for (int i = sqlite3_bind_parameter_count(statement); i > 0; i--) {
        const char *name = sqlite3_bind_parameter_name(statement, i);
        store_value value = *name == '$' ? values[column_number(name + 1) - 1] : NUMBER(self->now);
        if (value.kind == VALUE_NUMBER)
            sqlite3_bind_int64(statement, i, value.number);
        else
            sqlite3_bind_text(statement, i, value.text, -1, SQLITE_STATIC);
    }
}

/* Returns false for lack of memory. */
static bool visit_row(sqlite3_stmt *statement, store_visitor *visit, void *context)
{
    const char *columns[STORE_MOST_COLUMNS];
    for (int i = 0; i < sqlite3_column_count(statement); i++) {
        bool is_null = sqlite3_column_type(statement, i) == SQLITE_NULL;
        columns[i] = (const char *)sqlite3_column_text(statement, i);
        if (!columns[i] && !is_null)
            return false;
    }
    visit(columns, context);
    return true;
}

static bool prepare(connection *self, store_statement which)
{
    const char *rest = statements[which];
    for (sqlite3_stmt **part = self->prepared[which]; *rest; part++) {
        if (sqlite3_prepare_v2(self->database, rest, -1, part, &rest) != SQLITE_OK)
            return false;
    }
    return true;
}

static bool try_to_run(connection *self, store_statement which, const store_value *values,
                       store_visitor *visit, void *context)
{
    sqlite3_stmt **parts = self->prepared[which];
    bool is_done = parts[0] || prepare(self, which);
    for (int i = 0; i < 2 && is_done && parts[i]; i++) {
        bind(self, parts[i], values);
        while (is_done && sqlite3_step(parts[i]) == SQLITE_ROW)
            is_done =
                !visit || visit_row(parts[i], visit, context) || refuse(self, strerror(ENOMEM), "");
        is_done &= sqlite3_reset(parts[i]) == SQLITE_OK;
    }
    return is_done;
}

static void run(store_connection *store, store_statement which, const store_value *values,
                store_visitor *visit, void *context)
{
    connection *self = (connection *)store;
    if (!self->has_failed)
        check(self, try_to_run(self, which, values, visit, context));
}

/* ---- The file of locks ---- */

typedef struct {
    char text[PATH_MAX + LONGEST_SUFFIX];
} side_path;

static side_path path_with(const connection *self, const char *suffix)
{
    side_path path;
    stpcpy(stpcpy(path.text, self->path), suffix);
    return path;
}

static bool is_same_file(const connection *self, const char *suffix, const struct stat *known)
{
    struct stat now;
    return stat(path_with(self, suffix).text, &now) == 0 && now.st_ino == known->st_ino &&
           now.st_dev == known->st_dev;
}

/* It stays open for the process's life, since to close it would say that the process is dead. The
 * locks belong to this descriptor, so the program may open and close the file as it likes. */
static atomic_int process_locks = -1;

/* A child must not keep its parent alive. */
static void close_inherited_locks(void)
{
    int inherited = atomic_exchange(&process_locks, -1);
    if (inherited >= 0)
        close(inherited);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, close_inherited_locks);
}

/* Returns a descriptor, or -1. */
static int create_locks(connection *self)
{
    unsigned occupied = descriptors_occupy_standard();
    int descriptor =
        open(path_with(self, "-locks").text, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    descriptors_vacate(occupied);
    struct stat made;
    if (descriptor < 0 || fstat(descriptor, &made) != 0 ||
        (made.st_size == 0 && ftruncate(descriptor, 1) != 0)) {
        refuse(self, "cannot open the file beside it that ends in -locks", strerror(errno));
        if (descriptor >= 0)
            close(descriptor);
        return -1;
    }
    /* Whoever may use the database may use this. Only its owner and root can see to that. */
    if (fchmod(descriptor, self->file.st_mode & 0666) == 0 && geteuid() == 0 &&
        fchown(descriptor, self->file.st_uid, self->file.st_gid) != 0)
        errno = 0;
    return descriptor;
}

static bool open_locks(connection *self)
{
    int current = process_locks;
    struct stat known;
    if (current < 0 || fstat(current, &known) != 0 || !is_same_file(self, "-locks", &known)) {
        int fresh = create_locks(self);
        if (fresh < 0)
            return false;
        if (atomic_compare_exchange_strong(&process_locks, &current, fresh))
            current = fresh;
        else /* another thread has been faster */
            close(fresh);
    }
    self->locks = current;
    return true;
}

/* A consumer that is told too early waits for the write lock, and so for the commit. */
static void tell_consumers(const connection *self)
{
    if (pread(self->locks, &(char){0}, 1, 0) < 0)
        errno = 0;
}

static int listen_for_rows(store_connection *store)
{
    connection *self = (connection *)store;
    /* Only the path is needed, and an open database would keep its log from being removed. */
    sqlite3_close(self->database);
    self->database = NULL;
    if (self->watch < 0)
        self->watch = file_watch_open(path_with(self, "-locks").text);
    return self->watch >= 0 && file_watch_clear(self->watch) ? self->watch : -1;
}

static void set_lock(const connection *self, off_t byte, short type)
{
    fcntl(self->locks, F_OFD_SETLK, &(struct flock){.l_type = type, .l_start = byte, .l_len = 1});
}

/* Returns F_UNLCK if no other process has the byte locked, or -1 if that cannot be told. */
static int lock_on(const connection *self, off_t byte)
{
    struct flock other = {.l_type = F_WRLCK, .l_start = byte, .l_len = 1};
    return fcntl(self->locks, F_OFD_GETLK, &other) == 0 ? other.l_type : -1;
}

static off_t byte_of(int64_t process)
{
    return (off_t)(1 + (uint64_t)process % OWN_BYTES);
}

/* The SQL function async_owner_state(process, this process). */
static void find_owner_state(sqlite3_context *call, int count, sqlite3_value **arguments)
{
    (void)count;
    int64_t process = sqlite3_value_int64(arguments[0]);
    int held = process == sqlite3_value_int64(arguments[1])
                   ? F_RDLCK
                   : lock_on(sqlite3_user_data(call), byte_of(process));
    sqlite3_result_int(call, process >= 0      ? OWNER_DISCONNECTED
                             : held == F_UNLCK ? OWNER_DEAD
                             : held < 0        ? OWNER_UNKNOWN
                                               : OWNER_ALIVE);
}

static void nap(instant length)
{
    nanosleep(&(struct timespec){.tv_nsec = (long)length}, NULL);
}

/* SQLite's own handler backs off so far that a busy writer always gets in first. */
static int wait_while_busy(void *waiting, int count)
{
    connection *self = waiting;
    if (!self->has_waited)
        set_lock(self, WAITING_BYTE, F_RDLCK);
    self->has_waited = true;
    nap(count < 400 ? 250 * MICROSECOND : MILLISECOND);
    return clock_read(CLOCK_MONOTONIC) < self->deadline;
}

static void stop_waiting(connection *self)
{
    if (self->has_waited)
        set_lock(self, WAITING_BYTE, F_UNLCK);
    self->has_waited = false;
}

/* ---- Writing and checkpoints ----
 *
 * SQLite before 3.51.3 can corrupt the file if one connection writes as another begins a checkpoint
 * ("The WAL-Reset Bug" in its wal.html). Any of the program's connections may be the other one. So
 * this one holds both of the log's locks, whichever of the two it does, and so do the checkpoints
 * of a connection that has joined. */

enum { LOG_WRITE_LOCK = 0, LOG_CHECKPOINT_LOCK = 1 }; /* see its walformat.html */

static bool set_log_lock(sqlite3 *database, const char *name, int which, int action)
{
    sqlite3_file *file = NULL;
    sqlite3_file_control(database, name, SQLITE_FCNTL_FILE_POINTER, &file);
    return file->pMethods->xShmLock(file, which, 1, action | SQLITE_SHM_EXCLUSIVE) == SQLITE_OK;
}

/* Those who wait go first. But one of them may have been stopped, so not for long. */
static bool begin_writing(connection *self)
{
    for (int turn = 0; turn < 8 && lock_on(self, WAITING_BYTE) == F_RDLCK; turn++)
        nap(250 * MICROSECOND);
    for (int count = 0; check(self, execute(self, "BEGIN IMMEDIATE", NULL)); count++) {
        self->blocks_checkpoints =
            self->has_log &&
            set_log_lock(self->database, "main", LOG_CHECKPOINT_LOCK, SQLITE_SHM_LOCK);
        if (self->blocks_checkpoints || !self->has_log)
            break;
        execute(self, "ROLLBACK", NULL); /* that checkpoint may be waiting for the write lock */
        if (!wait_while_busy(self, count) && !refuse(self, "database is locked", "by a checkpoint"))
            break;
    }
    stop_waiting(self);
    self->now = clock_read(CLOCK_REALTIME) / MILLISECOND;
    return !self->has_failed;
}

static bool end_writing(connection *self)
{
    if (self->has_failed || !check(self, execute(self, "COMMIT", NULL)))
        execute(self, "ROLLBACK", NULL);
    if (self->blocks_checkpoints)
        set_log_lock(self->database, "main", LOG_CHECKPOINT_LOCK, SQLITE_SHM_UNLOCK);
    self->blocks_checkpoints = false;
    return !self->has_failed;
}

/* If another connection is writing, that is left to the next commit. */
static void checkpoint(sqlite3 *database, const char *name)
{
    if (!set_log_lock(database, name, LOG_WRITE_LOCK, SQLITE_SHM_LOCK))
        return;
    sqlite3_wal_checkpoint(database, name);
    set_log_lock(database, name, LOG_WRITE_LOCK, SQLITE_SHM_UNLOCK);
}

/* This hook takes the place of SQLite's own checkpoints. */
static int note_log_size(void *committer, sqlite3 *database, const char *name, int pages)
{
    (void)database, (void)name;
    ((connection *)committer)->log_pages = pages;
    return SQLITE_OK;
}

/* ---- Room. To run a call writes to the log, so new calls must not take all of the volume. ---- */

enum { LONGEST_LOG = 4 << 20, MOST_RESERVED = 16 << 20 };

typedef struct {
    int64_t free, reserved;
} volume_room;

static volume_room measure_volume(const connection *self)
{
    struct statvfs volume;
    if (statvfs(self->path, &volume) != 0 || volume.f_blocks == 0)
        return (volume_room){INT64_MAX, 0};
    int64_t quarter = (int64_t)(volume.f_blocks / 4 * volume.f_frsize);
    return (volume_room){(int64_t)(volume.f_bavail * volume.f_frsize),
                         quarter < MOST_RESERVED ? quarter : MOST_RESERVED};
}

/* A call goes to the log, and from there to the file, where earlier calls may have left room. */
static bool has_room(store_connection *store, size_t size, store_error *why)
{
    enum { FOR_INDEXES = 64 << 10 };
    connection *self = (connection *)store;
    volume_room volume = measure_volume(self);
    int64_t needed = 2 * (int64_t)size + FOR_INDEXES;
    self->is_roomy = volume.free - needed > 4 * (int64_t)LONGEST_LOG;
    long free_pages = 0, page_size = 0;
    if (volume.free - volume.reserved >= needed ||
        (execute(self, "PRAGMA main.freelist_count", &free_pages) &&
         execute(self, "PRAGMA main.page_size", &page_size) &&
         (int64_t)free_pages * page_size >= needed))
        return true;
    snprintf(why->text, sizeof why->text,
             "SQLite store '%.200s': the disk is full, but for the room to run the stored calls",
             self->path);
    return false;
}

/* The file must have room for all that the log holds. */
static bool needs_checkpoint(const connection *self)
{
    int64_t size = (int64_t)self->log_pages * self->page_size;
    if (size < LONGEST_LOG / 16 || size >= LONGEST_LOG)
        return size >= LONGEST_LOG;
    return !self->is_roomy && size >= measure_volume(self).free / 4;
}

/* ---- Opening ---- */

/* Makes the folders of the default file, private to the user as the XDG rules ask. */
static bool find_default(connection *self, const char *program, bool may_create)
{
    const char *state = secure_getenv("XDG_STATE_HOME"), *home = secure_getenv("HOME");
    bool has_state = state && *state == '/';
    if (!has_state && (!home || !*home))
        return refuse(self, "none of ASYNC_STORE, XDG_STATE_HOME and HOME is set", "");
    if (snprintf(self->path, sizeof self->path, "%s%s/asyncrt/%s.db", has_state ? state : home,
                 has_state ? "" : "/.local/state", program) >= PATH_MAX)
        return refuse(self, strerror(ENAMETOOLONG), "");
    for (char *slash = self->path; may_create && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(self->path, 0700);
        *slash = '/';
    }
    return true;
}

/* The path is made absolute, so that a chdir() does not change its meaning. */
static bool find_file(connection *self, const char *path, bool may_create)
{
    if (path && snprintf(self->path, sizeof self->path, "%s", path) >= PATH_MAX)
        return refuse(self, strerror(ENAMETOOLONG), "");
    if (path && (!*path || strcmp(path, ":memory:") == 0 || strncmp(path, "file:", 5) == 0))
        return refuse(
            self, "after sqlite: comes the path of a file, which calls can outlive the process in",
            "");
    /* Only a new file is opened here: to close an old one would drop the process's locks on it. */
    int created = may_create ? open(self->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;
    int cause = may_create && created < 0 && errno != EEXIST ? errno : 0;
    if (created >= 0)
        close(created);
    char absolute[PATH_MAX];
    if (!realpath(self->path, absolute) || stat(absolute, &self->file) != 0)
        return refuse(self, strerror(cause ? cause : errno), "");
    memcpy(self->path, absolute, strlen(absolute) + 1);
    return true;
}

static bool find_store(connection *self, const store_request *request)
{
    const char *path = request->location ? strchr(request->location, ':') + 1 : NULL;
    return (path || find_default(self, request->program, !request->is_tool)) &&
           find_file(self, path, !request->is_tool);
}

/* Two processes that both switch a new file to WAL can be refused without the usual wait. */
static bool use_log(connection *self)
{
    for (int count = 0; !execute(self, "PRAGMA journal_mode = WAL", NULL); count++) {
        if (sqlite3_errcode(self->database) != SQLITE_BUSY || !wait_while_busy(self, count))
            return check(self, false);
    }
    return true;
}

static bool read_version(connection *self)
{
    return execute(self, "SELECT count(*) FROM main.sqlite_master WHERE name = 'async_schema'",
                   &self->version) &&
           (self->version == 0 ||
            execute(self, "SELECT max(version) FROM async_schema", &self->version));
}

static bool accepts_version(connection *self, bool is_tool)
{
    if (!check(self, read_version(self)))
        return false;
    const char *mistake = store_check_version(self->version, is_tool);
    return !mistake || refuse(self, mistake, "");
}

/* Needs the write lock, with which another process may turn out to have done it. */
static bool migrate(connection *self)
{
    bool is_done = accepts_version(self, false);
    for (; is_done && self->version < STORE_SCHEMA_VERSION; self->version++) {
        const char *const *parts = migrations[self->version > 0 ? self->version : 0];
        for (size_t i = 0; is_done && i < sizeof *migrations / sizeof *parts && parts[i]; i++)
            is_done = check(self, execute(self, parts[i], NULL));
    }
    return is_done;
}

/* No statement needs a temporary file, and to delete a large call does not write it again. The log
 * shrinks once a reader no longer holds it up. */
static bool open_database(connection *self)
{
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_PRIVATECACHE;
    if (!check(self, sqlite3_open_v2(self->path, &self->database, flags, NULL) == SQLITE_OK))
        return false;
    sqlite3_busy_handler(self->database, wait_while_busy, self);
    sqlite3_wal_hook(self->database, note_log_size, self);
    return check(self, sqlite3_create_function(self->database, "async_owner_state", 2, SQLITE_UTF8,
                                               self, find_owner_state, NULL, NULL) == SQLITE_OK &&
                           execute(self,
                                   "PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY;"
                                   "PRAGMA secure_delete = FAST;"
                                   "PRAGMA journal_size_limit = 8388608; PRAGMA page_size",
                                   &self->page_size));
}

static bool prepare_file(connection *self, bool is_tool)
{
    if (!open_database(self) || !accepts_version(self, is_tool))
        return false;
    if (!is_tool && sqlite3_db_readonly(self->database, "main"))
        return refuse(self, "the file is read-only", "");
    long has_log = 0;
    if ((!is_tool && !(open_locks(self) && use_log(self))) ||
        !check(self,
               execute(self, "SELECT journal_mode = 'wal' FROM pragma_journal_mode", &has_log)))
        return false;
    self->has_log = has_log;
    if (self->version < STORE_SCHEMA_VERSION && begin_writing(self)) {
        migrate(self);
        end_writing(self);
    }
    return !self->has_failed &&
           (is_tool || (has_log && stat(path_with(self, "-wal").text, &self->log) == 0) ||
            refuse(self, "it cannot have a write-ahead log", ""));
}

/* Whatever file has the name now would take this one's log for its own. What the log holds goes to
 * this one first, which may only have been moved. */
static void remove_orphaned_log(connection *self)
{
    if (self->log.st_ino == 0 || is_same_file(self, "", &self->file) ||
        !is_same_file(self, "-wal", &self->log))
        return;
    checkpoint(self->database, "main");
    unlink(path_with(self, "-shm").text);
    unlink(path_with(self, "-wal").text);
}

static void close_store(store_connection *store)
{
    connection *self = (connection *)store;
    remove_orphaned_log(self);
    stop_waiting(self);
    if (self->watch >= 0)
        close(self->watch);
    for (size_t i = 0; i < SQL_COUNT; i++) {
        sqlite3_finalize(self->prepared[i][0]);
        sqlite3_finalize(self->prepared[i][1]);
    }
    sqlite3_close(self->database);
    free(self);
}

static store_connection *open_store(const store_request *request, store_error *why)
{
    connection *self = calloc(1, sizeof *self);
    if (!self) {
        *why = (store_error){"no memory to open the store"};
        return NULL;
    }
    self->base.driver = &async_store_sqlite;
    self->process = request->process;
    self->locks = self->watch = -1;
    begin_operation(self, request->open_ms, why);
    unsigned occupied = descriptors_occupy_standard();
    bool is_open = find_store(self, request) && prepare_file(self, request->is_tool);
    descriptors_vacate(occupied);
    if (is_open)
        return &self->base;
    close_store(&self->base);
    return NULL;
}

static void locate(const store_connection *store, char *location, size_t size)
{
    snprintf(location, size, "sqlite:%s", ((const connection *)store)->path);
}

/* ---- An operation ---- */

/* What is written to a file that has lost its name reaches nobody. To stat() the log makes its next
 * write and sync slower, so between times it only has to exist. */
static bool is_in_place(connection *self)
{
    instant now = clock_read(CLOCK_MONOTONIC);
    bool is_due = now >= self->next_log_check;
    if (is_due)
        self->next_log_check = clock_add(now, LOG_CHECK_MS);
    bool has_its_log =
        self->log.st_ino == 0 || (is_due ? is_same_file(self, "-wal", &self->log)
                                         : access(path_with(self, "-wal").text, F_OK) == 0);
    return (has_its_log && is_same_file(self, "", &self->file)) ||
           refuse(self, "the file was deleted or replaced while it was open", "");
}

static void begin(store_connection *store, bool writes, long timeout_ms, store_error *why)
{
    connection *self = (connection *)store;
    begin_operation(self, timeout_ms, why);
    bool is_tool = self->log.st_ino == 0;
    /* A program's polls only read, so they are what finds that the file of locks has gone. */
    if (!is_in_place(self) || (is_tool == writes && !open_locks(self)))
        return;
    if (!is_tool)
        set_lock(self, byte_of(self->process), F_RDLCK);
    if (writes)
        begin_writing(self);
}

static void commit(store_connection *store, bool has_news)
{
    connection *self = (connection *)store;
    self->log_pages = 0;
    if (!end_writing(self) || !is_in_place(self))
        return;
    if (needs_checkpoint(self))
        checkpoint(self->database, "main");
    self->is_roomy = false;
    if (has_news)
        tell_consumers(self);
}

static bool finish(store_connection *store)
{
    connection *self = (connection *)store;
    stop_waiting(self);
    return !self->has_failed;
}

/* ---- Through a connection of the program's ---- */

static bool identify(const store_request *request, char *identity, store_error *why)
{
    _Static_assert(PATH_MAX <= STORE_IDENTITY_SIZE, "an identity is a path");
    connection found = {.why = why};
    return find_store(&found, request) && memcpy(identity, found.path, sizeof found.path);
}

static void borrow(connection *self, void *theirs, const char *identity, long timeout_ms,
                   store_error *why)
{
    *self = (connection){.database = theirs, .locks = -1, .watch = -1};
    snprintf(self->path, sizeof self->path, "%s", identity);
    begin_operation(self, timeout_ms, why);
}

/* Two copies of SQLite in one process drop each other's locks on a file. No function of one copy
 * may be given the other's connection, so this reads the member that has always come first in it:
 * its VFS, which only the same copy has in its list. */
static bool is_from_this_copy(void *theirs)
{
    const sqlite3_vfs *its, *each = sqlite3_vfs_find(NULL);
    memcpy(&its, theirs, sizeof(sqlite3_vfs *));
    while (each && each != its)
        each = each->pNext;
    return each != NULL;
}

/* The connection may have no busy handler. */
static bool is_worth_retrying(connection *self, int count)
{
    return sqlite3_extended_errcode(self->database) == SQLITE_BUSY && wait_while_busy(self, count);
}

/* Before anything is read, or a commit in between would doom the transaction. A store without its
 * tables gets the lock when they are made. */
static bool take_write_lock(connection *self)
{
    for (int count = 0;
         !execute(self, "UPDATE main.async_schema SET version = version WHERE 0", NULL); count++) {
        if (!is_worth_retrying(self, count))
            return sqlite3_errcode(self->database) == SQLITE_ERROR;
    }
    return true;
}

/* No other connection can make the tables while this one writes. */
static bool migrate_through(connection *self)
{
    if (!accepts_version(self, false) || self->version == STORE_SCHEMA_VERSION)
        return !self->has_failed;
    const char *undo = sqlite3_get_autocommit(self->database)
                           ? "ROLLBACK"
                           : "ROLLBACK TO async_schema; RELEASE async_schema";
    if (check(self, execute(self, "SAVEPOINT async_schema", NULL)) &&
        !(check(self, take_write_lock(self)) && migrate(self) &&
          check(self, execute(self, "RELEASE async_schema", NULL))))
        execute(self, undo, NULL);
    return !self->has_failed;
}

static bool locks_out_others(void *theirs)
{
    return sqlite3_txn_state(theirs, "main") == SQLITE_TXN_WRITE;
}

static int checkpoint_if_long(void *most_pages, sqlite3 *database, const char *name, int pages)
{
    if (pages >= (intptr_t)most_pages)
        checkpoint(database, name);
    return SQLITE_OK;
}

/* For good, since it does all that SQLite's own hook does. A hook of the program's stays. */
static void make_checkpoints_safe(connection *self)
{
    long most_pages = 0;
    if (execute(self, "PRAGMA wal_autocheckpoint", &most_pages) && most_pages > 0)
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): the number needs no memory this way */
        sqlite3_wal_hook(self->database, checkpoint_if_long, (void *)(intptr_t)most_pages);
}

static async_status recognise(void *theirs, const char *identity, long timeout_ms, store_error *why)
{
    connection self;
    borrow(&self, theirs, identity, timeout_ms, why);
    const char *path = is_from_this_copy(theirs) ? sqlite3_db_filename(theirs, "main") : NULL;
    if (!path)
        refuse(&self, "the connection is from a second copy of SQLite in this program",
               "two can corrupt the file, so link just one");
    else if (stat(path, &self.file) != 0 || !is_same_file(&self, "", &self.file))
        refuse(&self, "the connection is to another database", "");
    if (self.has_failed)
        return ASYNC_INVALID;
    make_checkpoints_safe(&self);
    /* Now, since that cannot be done in the middle of a query. If it fails, a call tries again. */
    int64_t last_row = sqlite3_last_insert_rowid(theirs);
    if (sqlite3_get_autocommit(theirs) || locks_out_others(theirs))
        migrate_through(&self);
    sqlite3_set_last_insert_rowid(theirs, last_row);
    return ASYNC_OK;
}

static bool insert_patiently(connection *self, const store_value *values)
{
    for (int count = 0; !try_to_run(self, SQL_INSERT, values, NULL, NULL); count++) {
        if (!is_worth_retrying(self, count))
            return false;
    }
    return true;
}

static async_status insert_through(void *theirs, const char *identity, const store_value *values,
                                   long timeout_ms, store_error *why)
{
    enum { ARGUMENTS_VALUE = 2 };
    connection self;
    borrow(&self, theirs, identity, timeout_ms, why);
    int64_t last_row = sqlite3_last_insert_rowid(theirs);
    bool is_stored = (stat(self.path, &self.file) == 0 || refuse(&self, strerror(errno), "")) &&
                     open_locks(&self) && check(&self, take_write_lock(&self)) &&
                     has_room(&self.base, strlen(values[ARGUMENTS_VALUE].text), why) &&
                     migrate_through(&self) && check(&self, insert_patiently(&self, values));
    /* In the middle of a SELECT, the connection cannot write once another has. */
    bool is_behind = !is_stored && sqlite3_extended_errcode(theirs) == SQLITE_BUSY_SNAPSHOT;
    stop_waiting(&self);
    sqlite3_finalize(self.prepared[SQL_INSERT][0]);
    sqlite3_set_last_insert_rowid(theirs, last_row);
    if (is_stored)
        tell_consumers(&self);
    return is_stored                                     ? ASYNC_OK
           : is_behind && sqlite3_get_autocommit(theirs) ? ASYNC_REJECTED
                                                         : ASYNC_STORE_FAILED;
}

const store_driver async_store_sqlite = {
    .schemes = (const char *const[]){"sqlite:", NULL},
    .lease_ms = 4000,
    .poll_ms = 300,
    .open = open_store,
    .close = close_store,
    .locate = locate,
    .has_room = has_room,
    .begin = begin,
    .run = run,
    .commit = commit,
    .finish = finish,
    .listen = listen_for_rows,
    .identify = identify,
    .recognise = recognise,
    .locks_out_others = locks_out_others,
    .insert_through = insert_through,
};
