/* The PostgreSQL store. An operation goes out as one pipeline, and so takes one round trip.
 *
 * Behind a pooler, each transaction may get another session, which other clients share. There it
 * brings its own settings and statements; on a direct connection they are kept, which is faster. */
#include "os/clock.h"
#include "os/descriptors.h"
#include "os/thread.h"
#include "store/drivers/postgres_sql.h"

#include <inttypes.h>
#include <libpq-fe.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

_Static_assert(OWNER_DISCONNECTED == 2 && OWNER_UNKNOWN == 3, "OWNER_STATE has these numbers");

enum { OLDEST_SERVER = 120000, MOST_AWAITED = 256, LONGEST_TEXT = 4096 };

/* A result that the pipeline has yet to give. */
typedef struct {
    store_visitor *visit;
    void *context;
    bool is_sync;
} awaited_result;

typedef struct {
    store_connection base;
    PGconn *server;
    bool is_tool, is_direct, is_listening;
    bool is_migrating; /* which must go on even if this process gives up waiting */
    bool is_prepared[SQL_COUNT];
    long timeout_ms;
    long stall_ms; /* after which another process's session counts as stalled */
    instant next_stall_check;

    /* Of the present operation. */
    instant deadline;
    store_error *why;
    bool has_failed, is_in_transaction;
    awaited_result awaited[MOST_AWAITED];
    int awaited_count;
} connection;

/* Keeps the first cause, on one line. */
static bool fail(connection *self, const char *cause)
{
    if (!self->has_failed)
        snprintf(self->why->text, sizeof self->why->text, "PostgreSQL store: %.*s",
                 (int)strcspn(cause, "\n"), cause);
    self->has_failed = true;
    return false;
}

static void begin_operation(connection *self, long ms, store_error *why)
{
    self->has_failed = false;
    self->deadline = clock_add(clock_read(CLOCK_MONOTONIC), ms);
    self->why = why;
}

static long ms_left(const connection *self)
{
    return (long)((self->deadline - clock_read(CLOCK_MONOTONIC)) / MILLISECOND);
}

/* As PQgetResult(), but it fails at the deadline. */
static PGresult *await_result(connection *self)
{
    for (bool is_last_try = false; !self->has_failed;) {
        int unsent = PQflush(self->server);
        if (unsent >= 0 && !PQisBusy(self->server))
            return PQgetResult(self->server);
        long left = ms_left(self);
        struct pollfd socket = {PQsocket(self->server),
                                (short)(POLLIN | (unsent > 0 ? POLLOUT : 0)), 0};
        if (is_last_try)
            fail(self, "it did not answer in time");
        else if (unsent < 0 ||
                 (poll(&socket, 1, left > 0 ? (int)left : 0) > 0 && !PQconsumeInput(self->server)))
            fail(self, PQerrorMessage(self->server));
        is_last_try = left <= 0;
    }
    return NULL;
}

/* Returns a result that has succeeded, or clears it and returns NULL. */
static PGresult *succeeded(connection *self, PGresult *result)
{
    ExecStatusType status = PQresultStatus(result);
    if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK || status == PGRES_PIPELINE_SYNC)
        return result;
    fail(self, *PQresultErrorMessage(result) ? PQresultErrorMessage(result)
                                             : PQerrorMessage(self->server));
    PQclear(result);
    return NULL;
}

/* Runs statements outside a pipeline, and returns the last one's first number, or 0. */
static int64_t execute(connection *self, const char *text)
{
    if (!self->has_failed && !PQsendQuery(self->server, text))
        fail(self, PQerrorMessage(self->server));
    int64_t number = 0;
    for (PGresult *result; (result = await_result(self)) && succeeded(self, result);
         PQclear(result))
        number = PQntuples(result) > 0 ? column_number(PQgetvalue(result, 0, 0)) : 0;
    return number;
}

/* Values as libpq takes them. */
typedef struct {
    int count;
    Oid types[STORE_MOST_VALUES];
    const char *texts[STORE_MOST_VALUES];
    char digits[STORE_MOST_VALUES][24];
} parameters;

static void convert(const store_value *values, parameters *out)
{
    enum { BIGINT_TYPE = 20, TEXT_TYPE = 25 };
    int i = 0;
    for (; values[i].kind != VALUE_END; i++) {
        bool is_number = values[i].kind == VALUE_NUMBER;
        if (is_number)
            snprintf(out->digits[i], sizeof *out->digits, "%" PRId64, values[i].number);
        out->texts[i] = is_number ? out->digits[i] : values[i].text;
        out->types[i] = is_number ? BIGINT_TYPE : TEXT_TYPE;
    }
    out->count = i;
}

/* ---- Pipelines ---- */

static void visit_rows(const PGresult *rows, const awaited_result *awaited)
{
    const char *columns[STORE_MOST_COLUMNS];
    for (int row = 0; awaited->visit && row < PQntuples(rows); row++) {
        for (int i = 0; i < PQnfields(rows); i++)
            columns[i] = PQgetisnull(rows, row, i) ? NULL : PQgetvalue(rows, row, i);
        awaited->visit(columns, awaited->context);
    }
}

static void receive_all(connection *self)
{
    for (int i = 0; i < self->awaited_count && !self->has_failed; i++) {
        PGresult *result = succeeded(self, await_result(self));
        visit_rows(result, &self->awaited[i]);
        PQclear(result);
        if (!self->awaited[i].is_sync)
            PQclear(await_result(self)); /* the NULL after each */
    }
    self->awaited_count = 0;
}

/* Follows a function of libpq's that sends something, with what that has returned. */
static void expect(connection *self, int is_sent, awaited_result result)
{
    if (!is_sent)
        fail(self, PQerrorMessage(self->server));
    self->awaited[self->awaited_count++] = result;
    if (self->awaited_count < MOST_AWAITED)
        return;
    if (!PQsendFlushRequest(self->server))
        fail(self, PQerrorMessage(self->server));
    receive_all(self);
}

static void send_once(connection *self, const char *statement, const parameters *given,
                      awaited_result result)
{
    char text[sizeof TAG + LONGEST_TEXT];
    snprintf(text, sizeof text, TAG "%s", statement);
    if (!self->has_failed)
        expect(self,
               PQsendQueryParams(self->server, text, given->count, given->types, given->texts, NULL,
                                 NULL, 0),
               result);
}

static void send_command(connection *self, const char *statement)
{
    send_once(self, statement, &(parameters){0}, (awaited_result){0});
}

static void send_prepared(connection *self, store_statement which, const parameters *given,
                          awaited_result result)
{
    const char name[] = {(char)('a' + which / 26), (char)('a' + which % 26), '\0'};
    if (!self->has_failed && !self->is_prepared[which]) {
        char text[sizeof TAG + LONGEST_TEXT];
        snprintf(text, sizeof text, TAG "%s", statements[which]);
        expect(self, PQsendPrepare(self->server, name, text, given->count, given->types),
               (awaited_result){0});
        self->is_prepared[which] = true;
    }
    if (!self->has_failed)
        expect(self,
               PQsendQueryPrepared(self->server, name, given->count, given->texts, NULL, NULL, 0),
               result);
}

static void send_sync(connection *self)
{
    if (!self->has_failed)
        expect(self, PQpipelineSync(self->server), (awaited_result){.is_sync = true});
}

typedef struct {
    char text[sizeof SETTINGS + 24];
} settings;

/* The server gives up first, so that a call is not stored after its caller has given up. */
static settings settings_for(const connection *self, long ms)
{
    settings made;
    snprintf(made.text, sizeof made.text, SETTINGS, self->is_direct ? "false" : "true",
             ms > 1 ? ms - ms / 8 : 1);
    return made;
}

/* On a direct connection, a transaction is all that comes before a sync. */
static void ensure_transaction(connection *self)
{
    if (!self->is_in_transaction && !self->is_direct) {
        send_command(self, "BEGIN ISOLATION LEVEL READ COMMITTED");
        send_command(self, settings_for(self, ms_left(self)).text);
    }
    self->is_in_transaction = true;
}

static void end_transaction(connection *self)
{
    if (self->is_in_transaction && self->is_direct)
        send_sync(self);
    else if (self->is_in_transaction)
        send_command(self, "COMMIT");
    self->is_in_transaction = false;
}

/* ---- Opening ---- */

/* Weak, since libpq may have been built without it. */
__attribute__((weak)) int OPENSSL_init_crypto(uint64_t options, const void *settings);

/* OpenSSL would dismantle itself in an exit handler that runs before shutdown's, which still needs
 * the store. */
__attribute__((constructor)) static void keep_openssl_at_exit(void)
{
    enum { OPENSSL_INIT_NO_ATEXIT = 0x80000 };
    if (OPENSSL_init_crypto)
        OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
}

static void ignore_notice(void *context, const char *message)
{
    (void)context, (void)message;
}

/* libpq's messages quote parts of a URL. If it cannot read one, or takes the wrong @ or / for the
 * end of the user's name and password, those may be parts of the password. */
static bool is_safe_to_explain(const char *url)
{
    const char *authority = strstr(url, "://") + strlen("://");
    const char *rest = authority + strcspn(authority, "@/");
    bool has_user = *rest == '@';
    if (has_user && memchr(authority, '?', (size_t)(rest - authority)))
        return false;
    rest += has_user;
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    bool is_readable = options != NULL;
    PQconninfoFree(options);
    return is_readable && rest[strcspn(rest, "@?")] != '@';
}

static void migrate(connection *self)
{
    char text[sizeof migration / sizeof *migration * LONGEST_TEXT], *end = text;
    for (size_t i = 0; i < sizeof migration / sizeof *migration; i++)
        end = stpcpy(end, migration[i]);
    self->is_migrating = true;
    execute(self, text);
    self->is_migrating = self->has_failed;
}

static void check_database(connection *self)
{
    int64_t version = execute(self, "SELECT count(to_regclass('async_schema'))");
    if (version > 0)
        version = execute(self, "SELECT max(version) FROM async_schema");
    const char *mistake = store_check_version(version, self->is_tool);
    if (!execute(self, "SELECT getdatabaseencoding() IN ('UTF8', 'SQL_ASCII')"))
        fail(self, "its encoding cannot hold all text; create the database with ENCODING 'UTF8'");
    else if (mistake)
        fail(self, mistake);
    else if (version < STORE_SCHEMA_VERSION)
        migrate(self);
}

static void begin_session(connection *self)
{
    if (PQstatus(self->server) != CONNECTION_OK || PQsetnonblocking(self->server, true) != 0)
        fail(self, PQerrorMessage(self->server));
    else if (PQserverVersion(self->server) < OLDEST_SERVER)
        fail(self, "the server is too old; it must be PostgreSQL 12 or later");
    PQsetNoticeProcessor(self->server, ignore_notice, NULL);
    memset(self->is_prepared, 0, sizeof self->is_prepared);
    /* A pooler makes up the process number that it gives its clients. */
    self->is_direct = execute(self, "SELECT pg_backend_pid()") == PQbackendPID(self->server);
    check_database(self);
    if (self->is_direct)
        execute(self, settings_for(self, self->timeout_ms).text);
}

/* Another thread may have freed one while the others were occupied. */
static bool has_standard_descriptor(const connection *self)
{
    int descriptor = PQsocket(self->server);
    return descriptor >= 0 && descriptor <= STDERR_FILENO;
}

static void *send_cancel(void *request)
{
    char ignored[256];
    PQcancel(request, ignored, sizeof ignored);
    PQfreeCancel(request);
    return NULL;
}

/* The server does not notice that its client has gone while it waits, as for a standby. libpq's
 * cancel has no time limit, so it gets a thread, which takes no signals. */
static void cancel_operation(const connection *self)
{
    PGcancel *request = PQgetCancel(self->server);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    bool has_thread = request && pthread_create(&thread, NULL, send_cancel, request) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (has_thread)
        thread_join_or_detach(thread, 100);
    else
        PQfreeCancel(request);
}

static void close_store(store_connection *store)
{
    connection *self = (connection *)store;
    if (PQtransactionStatus(self->server) == PQTRANS_ACTIVE && !self->is_migrating)
        cancel_operation(self);
    PQfinish(self->server);
    free(self);
}

static void connect_to_server(connection *self, const store_request *request)
{
    /* The URL overrides those before it. With these, a server that has gone silent is an error. */
    const char *const keys[] = {
        "connect_timeout",  "keepalives_idle",      "keepalives_interval",
        "tcp_user_timeout", "target_session_attrs", "fallback_application_name",
        "dbname",           "client_encoding",      NULL};
    const char *seconds_for_each_host = request->open_ms >= 4000 ? "4" : "2"; /* libpq's least */
    const char *const values[] = {
        seconds_for_each_host, "5",    "2", "15000", "read-write", request->program,
        request->location,     "UTF8", NULL};
    do {
        PQfinish(self->server);
        unsigned occupied = descriptors_occupy_standard();
        self->server = PQconnectdbParams(keys, values, true);
        descriptors_vacate(occupied);
    } while (has_standard_descriptor(self));
    if (PQstatus(self->server) != CONNECTION_OK && !is_safe_to_explain(request->location))
        fail(self, "its URL cannot be read, or leads to no server; write such characters as @ and "
                   "/ in a name or password as %40 and %2F");
}

static store_connection *open_store(const store_request *request, store_error *why)
{
    connection *self = calloc(1, sizeof *self);
    if (!self) {
        *why = (store_error){"no memory to open the store"};
        return NULL;
    }
    self->base.driver = &async_store_postgres;
    self->is_tool = request->is_tool;
    self->timeout_ms = request->timeout_ms;
    self->stall_ms = request->lease_ms > self->timeout_ms ? request->lease_ms : self->timeout_ms;
    begin_operation(self, request->open_ms, why);
    connect_to_server(self, request);
    begin_session(self);
    if (!self->has_failed)
        return &self->base;
    close_store(&self->base);
    return NULL;
}

/* ---- An operation ---- */

/* A server that restarted has closed the connection. To find that out before anything is sent makes
 * it safe to connect again. The first read may get only the server's farewell. */
static void reconnect_if_closed(connection *self)
{
    struct pollfd closed = {PQsocket(self->server), POLLIN, 0};
    for (int reads = 0; reads < 2 && poll(&closed, 1, 0) == 1; reads++) {
        if (!PQconsumeInput(self->server)) {
            unsigned occupied = descriptors_occupy_standard();
            PQreset(self->server);
            descriptors_vacate(occupied);
            if (has_standard_descriptor(self))
                fail(self, "its connection took the place of a closed standard stream");
            begin_session(self);
            return;
        }
    }
}

static void end_stalled_sessions(connection *self)
{
    instant now = clock_read(CLOCK_MONOTONIC);
    if (self->is_tool || now < self->next_stall_check)
        return;
    self->next_stall_check = clock_add(now, self->stall_ms / 2);
    char text[sizeof END_STALLED_SESSIONS + 24];
    snprintf(text, sizeof text, END_STALLED_SESSIONS, self->stall_ms);
    ensure_transaction(self);
    send_command(self, text);
    end_transaction(self);
}

static void begin(store_connection *store, bool writes, long timeout_ms, store_error *why)
{
    (void)writes;
    connection *self = (connection *)store;
    begin_operation(self, timeout_ms, why);
    reconnect_if_closed(self);
    if (!self->has_failed && !PQenterPipelineMode(self->server))
        fail(self, PQerrorMessage(self->server));
    end_stalled_sessions(self);
}

static void run(store_connection *store, store_statement which, const store_value *values,
                store_visitor *visit, void *context)
{
    connection *self = (connection *)store;
    parameters given;
    convert(values, &given);
    ensure_transaction(self);
    if (self->is_direct)
        send_prepared(self, which, &given, (awaited_result){visit, context, false});
    else
        send_once(self, statements[which], &given, (awaited_result){visit, context, false});
}

/* Large results come after this, so a process that stops reading them holds no lock on a row. */
static void commit(store_connection *store, bool has_news)
{
    connection *self = (connection *)store;
    if (has_news && self->is_in_transaction)
        send_command(self, "NOTIFY async_calls");
    end_transaction(self);
}

/* A transaction has committed only if its sync comes back without an error before it. */
static bool finish(store_connection *store)
{
    connection *self = (connection *)store;
    end_transaction(self);
    if (!self->is_direct)
        send_sync(self);
    receive_all(self);
    return !self->has_failed &&
           (PQexitPipelineMode(self->server) || fail(self, PQerrorMessage(self->server)));
}

/* Behind a pooler, the news would go to whichever client had the session. */
static int listen_for_rows(store_connection *store)
{
    connection *self = (connection *)store;
    store_error ignored;
    begin_operation(self, self->timeout_ms / 4, &ignored);
    if (!self->is_listening && self->is_direct)
        execute(self, TAG "LISTEN async_calls");
    self->why = NULL;
    self->is_listening = true;
    if (self->has_failed || !PQconsumeInput(self->server))
        return -1;
    for (PGnotify *news; (news = PQnotifies(self->server));)
        PQfreemem(news);
    return PQsocket(self->server);
}

/* ---- Through a connection of the program's ---- */

/* An identity is the database, a blank, and the table. */
static bool identify(const store_request *request, char *identity, store_error *why)
{
    connection *self = (connection *)open_store(request, why);
    if (!self)
        return false;
    if (!PQsendQuery(self->server,
                     "SELECT " DATABASE " || ' ' || relnamespace::regnamespace || '.async_calls'"
                     " FROM pg_class WHERE oid = 'async_calls'::regclass"))
        fail(self, PQerrorMessage(self->server));
    PGresult *found = succeeded(self, await_result(self));
    bool is_known = PQntuples(found) == 1;
    if (is_known)
        snprintf(identity, STORE_IDENTITY_SIZE, "%s", PQgetvalue(found, 0, 0));
    PQclear(found);
    close_store(&self->base);
    return is_known;
}

/* Returns the result of a statement on that connection, or NULL. Texts go as bytes. */
static PGresult *ask_through(PGconn *theirs, const char *text, const store_value *values,
                             store_error *why)
{
    enum { BYTES_TYPE = 17 };
    connection borrowed = {.server = theirs, .why = why};
    if (PQtransactionStatus(theirs) == PQTRANS_ACTIVE ||
        PQpipelineStatus(theirs) != PQ_PIPELINE_OFF) {
        fail(&borrowed,
             "the program's connection is in the middle of a query, or in pipeline mode");
        return NULL;
    }
    parameters given;
    convert(values, &given);
    int lengths[STORE_MOST_VALUES] = {0}, is_binary[STORE_MOST_VALUES] = {0};
    for (int i = 0; i < given.count; i++) {
        if (values[i].kind != VALUE_TEXT)
            continue;
        given.types[i] = BYTES_TYPE;
        lengths[i] = values[i].text ? (int)strlen(values[i].text) : 0;
        is_binary[i] = true;
    }
    return succeeded(&borrowed, PQexecParams(theirs, text, given.count, given.types, given.texts,
                                             lengths, is_binary, 0));
}

static async_status recognise(void *theirs, const char *identity, long timeout_ms, store_error *why)
{
    (void)timeout_ms; /* the session's own limits hold */
    PGresult *found = ask_through(theirs, "SELECT " DATABASE " || ' '", NO_VALUES, why);
    async_status status =
        PQntuples(found) != 1 ? ASYNC_STORE_FAILED
        : strncmp(identity, PQgetvalue(found, 0, 0), (size_t)PQgetlength(found, 0, 0)) == 0
            ? ASYNC_OK
            : ASYNC_INVALID;
    if (status == ASYNC_INVALID)
        *why = (store_error){"PostgreSQL store: the connection is to another database"};
    PQclear(found);
    return status;
}

/* If the server refuses it, the program's transaction can only roll back, as after any error. */
static async_status insert_through(void *theirs, const char *identity, const store_value *values,
                                   long timeout_ms, store_error *why)
{
    (void)timeout_ms;
    char text[LONGEST_TEXT];
    snprintf(text, sizeof text, INSERT_THROUGH, strchr(identity, ' ') + 1);
    PGresult *done = ask_through(theirs, text, values, why);
    async_status status = done ? ASYNC_OK : ASYNC_STORE_FAILED;
    PQclear(done);
    return status;
}

const store_driver async_store_postgres = {
    .schemes = (const char *const[]){"postgresql://", "postgres://", NULL},
    .lease_ms = 10000,
    .poll_ms = 1000,
    .is_remote = true,
    .open = open_store,
    .close = close_store,
    .begin = begin,
    .run = run,
    .commit = commit,
    .finish = finish,
    .listen = listen_for_rows,
    .identify = identify,
    .recognise = recognise,
    .insert_through = insert_through,
};
