/* The PostgreSQL store. A transaction goes out as one pipeline, and so takes one round trip.
 *
 * Behind a pooler, each transaction may get another session, which other clients share. There it
 * brings its own settings and statements; on a direct connection they are kept, which is faster. */
#include "os/clock.h"
#include "os/descriptors.h"
#include "store/driver.h"
#include "store/drivers/postgres_sql.h"

#include <inttypes.h>
#include <libpq-fe.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_VALUES = 14 };

struct store_connection {
    PGconn *server;
    int64_t version;
    long timeout_ms;
    instant deadline; /* of the present operation */
    bool is_direct, is_configured, is_listening;
    bool is_prepared[SQL_COUNT];
    bool owes_preparation[SQL_COUNT]; /* its result comes before the statement's own */
    bool has_failed;                  /* in this pipeline */
    store_error *why;
};

/* Keeps the first cause, on one line. */
static bool fail(store_connection *self, const char *cause)
{
    if (!self->has_failed)
        snprintf(self->why->text, sizeof self->why->text, "PostgreSQL store: %.*s",
                 (int)strcspn(cause, "\n"), cause);
    self->has_failed = true;
    return false;
}

static void begin_operation(store_connection *self, long ms, store_error *why)
{
    self->has_failed = false;
    self->deadline = clock_add(clock_read(CLOCK_MONOTONIC), ms);
    self->why = why;
}

static long ms_left(const store_connection *self)
{
    return (long)((self->deadline - clock_read(CLOCK_MONOTONIC)) / MILLISECOND);
}

/* As PQgetResult(), but it fails at the deadline. */
static PGresult *await_result(store_connection *self)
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
static PGresult *succeeded(store_connection *self, PGresult *result)
{
    ExecStatusType status = PQresultStatus(result);
    if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK || status == PGRES_PIPELINE_SYNC)
        return result;
    fail(self, *PQresultErrorMessage(result) ? PQresultErrorMessage(result)
                                             : PQerrorMessage(self->server));
    PQclear(result);
    return NULL;
}

static int64_t number_at(const PGresult *result, int row, int column)
{
    return row < PQntuples(result) ? strtoll(PQgetvalue(result, row, column), NULL, 10) : 0;
}

static const char *text_at(const PGresult *result, int row, int column)
{
    return PQgetisnull(result, row, column) ? NULL : PQgetvalue(result, row, column);
}

/* Runs statements outside a pipeline, and returns the last one's first number, or 0. */
static int64_t execute(store_connection *self, const char *text)
{
    if (!self->has_failed && !PQsendQuery(self->server, text))
        fail(self, PQerrorMessage(self->server));
    int64_t number = 0;
    for (PGresult *result; (result = await_result(self)) && succeeded(self, result);
         PQclear(result))
        number = number_at(result, 0, 0);
    return number;
}

/* ---- Pipelines ---- */

/* In `types`, i is an int64_t and t a text. */
static void send(store_connection *self, sql which, const char *types, ...)
{
    char numbers[MOST_VALUES][24];
    const char *values[MOST_VALUES];
    int count = 0;
    va_list given;
    va_start(given, types);
    for (; types[count]; count++) {
        if (types[count] == 'i')
            snprintf(numbers[count], sizeof *numbers, "%" PRId64, va_arg(given, int64_t));
        values[count] = types[count] == 'i' ? numbers[count] : va_arg(given, const char *);
    }
    va_end(given);
    const char name[] = {(char)('a' + which / 26), (char)('a' + which % 26), '\0'};
    if (!self->has_failed && self->is_direct && !self->is_prepared[which]) {
        if (!PQsendPrepare(self->server, name, statements[which], 0, NULL))
            fail(self, PQerrorMessage(self->server));
        self->is_prepared[which] = true;
        self->owes_preparation[which] = true;
    }
    if (!self->has_failed &&
        !(self->is_direct ? PQsendQueryPrepared(self->server, name, count, values, NULL, NULL, 0)
                          : PQsendQueryParams(self->server, statements[which], count, NULL, values,
                                              NULL, NULL, 0)))
        fail(self, PQerrorMessage(self->server));
}

/* Returns the result of the next statement, which is `which`; or NULL, which libpq's functions take
 * as having no rows. */
static PGresult *receive(store_connection *self, sql which)
{
    PGresult *result = NULL;
    for (int count = 1 + self->owes_preparation[which]; count > 0; count--) {
        PQclear(result);
        result = succeeded(self, await_result(self));
        PQclear(await_result(self)); /* the NULL after each */
    }
    self->owes_preparation[which] = false;
    return result;
}

static void begin_pipeline(store_connection *self)
{
    if (!self->has_failed && !PQenterPipelineMode(self->server))
        fail(self, PQerrorMessage(self->server));
    if (self->is_configured)
        return;
    long ms = self->is_direct ? self->timeout_ms : ms_left(self);
    send(self, SQL_BEGIN, "");
    send(self, SQL_CONFIGURE, "ii", (int64_t)!self->is_direct, (int64_t)(ms > 1 ? ms - ms / 8 : 1));
}

static void finish_sending(store_connection *self)
{
    if (!self->is_configured)
        send(self, SQL_COMMIT, "");
    if (!self->has_failed && !PQpipelineSync(self->server))
        fail(self, PQerrorMessage(self->server));
    if (!self->is_configured) {
        PQclear(receive(self, SQL_BEGIN));
        PQclear(receive(self, SQL_CONFIGURE));
    }
}

/* The transaction has committed only if the sync comes back without an error before it. */
static bool end_pipeline(store_connection *self)
{
    if (!self->is_configured)
        PQclear(receive(self, SQL_COMMIT));
    PQclear(succeeded(self, await_result(self)));
    self->is_configured = self->is_direct;
    return !self->has_failed &&
           (PQexitPipelineMode(self->server) || fail(self, PQerrorMessage(self->server)));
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

/* libpq quotes parts of a URL that it cannot read, and those may be parts of the password. */
static bool is_safe_to_explain(const char *url)
{
    const char *authority = strstr(url, "://") + strlen("://");
    const char *first_at = strchr(authority, '@');
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    bool is_readable = options != NULL;
    PQconninfoFree(options);
    return is_readable &&
           (!first_at || (!strchr(first_at + 1, '@') &&
                          strcspn(authority, "/?") > (size_t)(first_at - authority)));
}

/* A pooler makes up the process number that it gives its clients. */
static void begin_session(store_connection *self)
{
    if (PQstatus(self->server) != CONNECTION_OK || PQsetnonblocking(self->server, true) != 0)
        fail(self, PQerrorMessage(self->server));
    PQsetNoticeProcessor(self->server, ignore_notice, NULL);
    self->is_direct = execute(self, "SELECT pg_backend_pid()") == PQbackendPID(self->server);
    self->is_configured = false;
    memset(self->is_prepared, 0, sizeof self->is_prepared);
}

static void check_schema(store_connection *self, bool is_tool)
{
    self->version = execute(self, "SELECT count(to_regclass('async_schema'))");
    if (self->version > 0)
        self->version = execute(self, "SELECT max(version) FROM async_schema");
    if (!execute(self, "SELECT (getdatabaseencoding() IN ('UTF8', 'SQL_ASCII'))::int"))
        fail(self, "its encoding cannot hold all text; create the database with ENCODING 'UTF8'");
    else if (self->version > STORE_SCHEMA_VERSION)
        fail(self, "its schema is from a newer asyncrt, so it is left untouched");
    else if (self->version == 0 && is_tool)
        fail(self, "it holds no stored calls");
    else if (self->version < STORE_SCHEMA_VERSION && !is_tool)
        execute(self, migration);
}

/* Another thread may have freed one while the others were occupied. */
static bool has_standard_descriptor(const store_connection *self)
{
    int descriptor = PQsocket(self->server);
    return descriptor >= 0 && descriptor <= STDERR_FILENO;
}

static void close_store(store_connection *self)
{
    PQfinish(self->server);
    free(self);
}

static store_connection *open_store(const store_request *request, store_error *why)
{
    store_connection *self = calloc(1, sizeof *self);
    if (!self) {
        snprintf(why->text, sizeof why->text, "no memory to open the store");
        return NULL;
    }
    self->timeout_ms = request->timeout_ms;
    begin_operation(self, request->open_ms, why);
    const char *seconds =
        request->open_ms >= 4000 ? "4" : "2"; /* for each host; libpq takes no less */
    /* The URL overrides those before it. With these, a server that has gone silent is an error. */
    const char *const keys[] = {
        "connect_timeout",           "keepalives_idle", "keepalives_interval", "tcp_user_timeout",
        "fallback_application_name", "dbname",          "client_encoding",     NULL};
    const char *const values[] = {seconds,           "5",    "2", "15000", request->program,
                                  request->location, "UTF8", NULL};
    if (is_safe_to_explain(request->location)) {
        do {
            PQfinish(self->server);
            unsigned occupied = descriptors_occupy_standard();
            self->server = PQconnectdbParams(keys, values, true);
            descriptors_vacate(occupied);
        } while (has_standard_descriptor(self));
        begin_session(self);
    } else {
        fail(self, "its URL cannot be read; write such characters as @ and / in a name or password "
                   "as %40 and %2F");
    }
    check_schema(self, request->is_tool);
    if (!self->has_failed)
        return self;
    close_store(self);
    return NULL;
}

/* ---- A transaction ---- */

static sql statement_for_insert(const store_insert *call)
{
    return call->period       ? SQL_INSERT_JOB
           : call->firing     ? SQL_INSERT_FIRING
           : call->unique_key ? SQL_INSERT_UNIQUE
                              : SQL_INSERT;
}

static sql statement_for_outcome(const store_outcome *outcome)
{
    static const sql by_kind[] = {
        [OUTCOME_DONE] = SQL_DELETE,     [OUTCOME_RELEASE] = SQL_PUT_BACK,
        [OUTCOME_RETRY] = SQL_PUT_BACK,  [OUTCOME_DEAD] = SQL_PUT_BACK,
        [OUTCOME_UNCLAIM] = SQL_UNCLAIM, [OUTCOME_EXPIRE] = SQL_REAP,
        [OUTCOME_BURY] = SQL_REAP,       [OUTCOME_UNFIT] = SQL_UNFIT,
        [OUTCOME_STRAY] = SQL_STRAY,     [OUTCOME_NO_STRAY] = SQL_NO_STRAY};
    return by_kind[outcome->kind];
}

static void send_insert(store_connection *self, const store_insert *call, const char *runner)
{
    if (call->period) {
        send(self, call->is_probe ? SQL_LOCK_KNOWN_JOB : SQL_LOCK_JOB, "tii", call->function,
             (int64_t)call->period, (int64_t)call->is_delay);
        send(self, SQL_INSERT_JOB, "tttii", call->function, call->signature, call->arguments,
             (int64_t)call->period, (int64_t)call->is_probe);
        return;
    }
    send(self, statement_for_insert(call), call->firing ? "tttitttiiititi" : "tttitttiiit",
         call->function, call->signature, call->arguments, call->token, call->context,
         call->serial_key, call->unique_key, (int64_t)call->timeout, (int64_t)call->delay, call->at,
         runner, call->firing, call->schedule, (int64_t)call->is_probe);
}

static void receive_insert(store_connection *self, store_insert *call)
{
    if (call->period)
        PQclear(receive(self, call->is_probe ? SQL_LOCK_KNOWN_JOB : SQL_LOCK_JOB));
    PGresult *inserted = receive(self, statement_for_insert(call));
    call->id = number_at(inserted, 0, 0);
    call->due_in = (long)number_at(inserted, 0, 1);
    call->token = call->token ? number_at(inserted, 0, 2) : 0;
    PQclear(inserted);
}

static void send_outcome(store_connection *self, const store_outcome *outcome)
{
    sql which = statement_for_outcome(outcome);
    if (outcome->may_be_job)
        send(self, SQL_END_JOB, "i", outcome->id);
    if (outcome->ends_turn)
        send(self, SQL_END_TURN, "ii", outcome->id, outcome->token);
    if (which == SQL_UNFIT)
        send(self, which, "iitt", outcome->id, outcome->token, outcome->signature, outcome->error);
    else if (which == SQL_STRAY || which == SQL_NO_STRAY)
        send(self, which, "tt", outcome->function, outcome->signature);
    else if (which == SQL_DELETE)
        send(self, which, "ii", outcome->id, outcome->token);
    else if (which == SQL_UNCLAIM)
        send(self, which, "i", outcome->token);
    else if (which == SQL_REAP)
        send(self, which, "iii", outcome->token, outcome->id,
             (int64_t)(outcome->kind == OUTCOME_BURY));
    else
        send(self, which, "iititi", outcome->id, outcome->token,
             outcome->kind == OUTCOME_DEAD ? "dead" : "pending",
             (int64_t)(outcome->kind != OUTCOME_RELEASE), outcome->error, (int64_t)outcome->delay);
}

static sql statement_for_census(const store_upkeep *upkeep)
{
    return upkeep->is_whole_census ? SQL_CENSUS : SQL_READY_GROUPS;
}

static void send_upkeep(store_connection *self, const store_upkeep *upkeep, const char *runner)
{
    for (size_t i = 0; i < upkeep->renewal_count; i++) {
        const store_renewal *each = &upkeep->renewals[i];
        send(self, SQL_RENEW, "iii", each->id, each->token, (int64_t)each->is_excused);
    }
    if (upkeep->readies) {
        send(self, SQL_READY, "");
        send(self, SQL_NEXT_DUE, "");
    }
    if (upkeep->is_whole_census)
        send(self, SQL_MEND_LINES, "");
    if (upkeep->gives_turns)
        send(self, SQL_GIVE_TURNS, "");
    for (const store_claim *each = upkeep->claims; each; each = each->next)
        send(self, SQL_CLAIM, "tiiiit", each->keys, (int64_t)each->limit, each->token, each->after,
             (int64_t)each->order, runner);
    if (upkeep->visit_owner)
        send(self, SQL_OWNERS, "");
    if (upkeep->visit_group)
        send(self, statement_for_census(upkeep), "");
}

static void receive_upkeep(store_connection *self, const store_upkeep *upkeep)
{
    for (size_t i = 0; i < upkeep->renewal_count; i++) {
        PGresult *renewed = receive(self, SQL_RENEW);
        upkeep->renewals[i].is_kept = PQntuples(renewed) > 0;
        PQclear(renewed);
    }
    if (upkeep->readies) {
        PQclear(receive(self, SQL_READY));
        PGresult *next = receive(self, SQL_NEXT_DUE);
        *upkeep->readies = (long)number_at(next, 0, 0);
        PQclear(next);
    }
    if (upkeep->is_whole_census)
        PQclear(receive(self, SQL_MEND_LINES));
    if (upkeep->gives_turns)
        PQclear(receive(self, SQL_GIVE_TURNS));
    for (const store_claim *each = upkeep->claims; each; each = each->next) {
        PGresult *rows = receive(self, SQL_CLAIM);
        for (int i = 0; i < PQntuples(rows); i++)
            each->visit(&(store_row){number_at(rows, i, 0), (int)number_at(rows, i, 1),
                                     text_at(rows, i, 2), text_at(rows, i, 3), text_at(rows, i, 4),
                                     .deaths = (int)number_at(rows, i, 5),
                                     .crashes = (int)number_at(rows, i, 6),
                                     .context = text_at(rows, i, 7),
                                     .timeout = (long)number_at(rows, i, 8),
                                     .has_serial_key = number_at(rows, i, 9)},
                        each->context);
        PQclear(rows);
    }
    PGresult *rows = upkeep->visit_owner ? receive(self, SQL_OWNERS) : NULL;
    for (int i = 0; upkeep->visit_owner && i < PQntuples(rows); i++)
        upkeep->visit_owner(&(store_owner){
            number_at(rows, i, 0), number_at(rows, i, 1), number_at(rows, i, 2),
            number_at(rows, i, 3) || !self->is_direct ? OWNER_UNKNOWN : OWNER_DISCONNECTED});
    PQclear(rows);
    rows = upkeep->visit_group ? receive(self, statement_for_census(upkeep)) : NULL;
    for (int i = 0; upkeep->visit_group && i < PQntuples(rows); i++)
        upkeep->visit_group(&(store_group){text_at(rows, i, 0), text_at(rows, i, 1),
                                           number_at(rows, i, 2), number_at(rows, i, 3),
                                           number_at(rows, i, 4), text_at(rows, i, 5)},
                            upkeep->context);
    PQclear(rows);
}

/* A server that restarted has closed the connection. To find that out before anything is sent makes
 * it safe to connect again. The first read may get only the server's farewell. */
static void reconnect_if_closed(store_connection *self)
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
            check_schema(self, false);
            return;
        }
    }
}

static bool needs_key_lock(const store_batch *batch)
{
    bool needs = batch->upkeep.gives_turns || batch->upkeep.is_whole_census;
    for (const store_insert *each = batch->inserts; each; each = each->next)
        needs |= each->unique_key != NULL;
    for (const store_outcome *each = batch->outcomes; each; each = each->next)
        needs |= each->ends_turn;
    return needs;
}

static bool commit(store_connection *self, const store_batch *batch, store_error *why)
{
    begin_operation(self, batch->timeout_ms, why);
    reconnect_if_closed(self);
    begin_pipeline(self);
    bool locks_keys = needs_key_lock(batch);
    if (locks_keys)
        send(self, SQL_LOCK_KEYS, "");
    for (const store_insert *each = batch->inserts; each; each = each->next)
        send_insert(self, each, batch->runner);
    for (const store_outcome *each = batch->outcomes; each; each = each->next)
        send_outcome(self, each);
    send_upkeep(self, &batch->upkeep, batch->runner);
    if (batch->has_news)
        send(self, SQL_NOTIFY, "");
    finish_sending(self);

    if (locks_keys)
        PQclear(receive(self, SQL_LOCK_KEYS));
    for (store_insert *each = batch->inserts; each; each = each->next)
        receive_insert(self, each);
    for (const store_outcome *each = batch->outcomes; each; each = each->next) {
        if (each->may_be_job)
            PQclear(receive(self, SQL_END_JOB));
        if (each->ends_turn)
            PQclear(receive(self, SQL_END_TURN));
        PQclear(receive(self, statement_for_outcome(each)));
    }
    receive_upkeep(self, &batch->upkeep);
    if (batch->has_news)
        PQclear(receive(self, SQL_NOTIFY));
    return end_pipeline(self);
}

/* Behind a pooler, the news would go to whichever client had the session. */
static int listen_for_rows(store_connection *self)
{
    store_error ignored;
    begin_operation(self, self->timeout_ms / 4, &ignored);
    if (!self->is_listening && self->is_direct)
        execute(self, "LISTEN async_calls");
    self->why = NULL;
    self->is_listening = true;
    if (self->has_failed || !PQconsumeInput(self->server))
        return -1;
    for (PGnotify *news; (news = PQnotifies(self->server));)
        PQfreemem(news);
    return PQsocket(self->server);
}

/* ---- Looking, and changing by hand ---- */

/* Ends a pipeline, and returns the result of `which`, or NULL. */
static PGresult *only_result(store_connection *self, sql which)
{
    finish_sending(self);
    PGresult *result = receive(self, which);
    end_pipeline(self);
    return result;
}

static void visit_rows(const PGresult *rows, store_visitor *visit, void *context)
{
    for (int i = 0; i < PQntuples(rows); i++)
        visit(&(store_row){number_at(rows, i, 0), (int)number_at(rows, i, 1), text_at(rows, i, 2),
                           text_at(rows, i, 3), text_at(rows, i, 4), .state = text_at(rows, i, 5),
                           .error = text_at(rows, i, 6), .created = text_at(rows, i, 7),
                           .due = text_at(rows, i, 8), .runner = text_at(rows, i, 9),
                           .started = text_at(rows, i, 10)},
              context);
}

static bool list(store_connection *self, const store_filter *filter, store_visitor *visit,
                 void *context, store_error *why)
{
    sql which = self->version == 1 ? SQL_LIST_IN_1 : SQL_LIST;
    int64_t last = 0;
    do {
        begin_operation(self, self->timeout_ms, why);
        begin_pipeline(self);
        send(self, which, "itti", filter->id, filter->state, filter->function, last);
        PGresult *page = only_result(self, which);
        visit_rows(page, visit, context);
        last = PQntuples(page) > 0 ? number_at(page, PQntuples(page) - 1, 0) : 0;
        PQclear(page);
    } while (last != 0);
    return !self->has_failed;
}

static const char not_migrated[] = "start a program of this release first, which migrates it";

static bool change(store_connection *self, const store_filter *filter, store_change what,
                   int64_t *count, store_error *why)
{
    bool is_old = self->version == 1;
    const sql by_change[] = {[CHANGE_RETRY] = is_old ? SQL_RETRY_CHOSEN_IN_1 : SQL_RETRY_CHOSEN,
                             [CHANGE_DELETE] = SQL_DELETE_CHOSEN,
                             [CHANGE_PAUSE] = SQL_PAUSE,
                             [CHANGE_RESUME] = SQL_RESUME};
    begin_operation(self, self->timeout_ms, why);
    if (what >= CHANGE_PAUSE && is_old)
        return fail(self, not_migrated);
    begin_pipeline(self);
    send(self, SQL_LOCK_KEYS, "");
    if (what >= CHANGE_PAUSE)
        send(self, by_change[what], "t", filter->function);
    else
        send(self, by_change[what], "itt", filter->id, filter->state, filter->function);
    if (!is_old)
        send(self, SQL_MEND_LINES, "");
    send(self, SQL_NOTIFY, "");
    finish_sending(self);

    PQclear(receive(self, SQL_LOCK_KEYS));
    PGresult *changed = receive(self, by_change[what]);
    *count = changed ? strtoll(PQcmdTuples(changed), NULL, 10) : 0;
    PQclear(changed);
    if (!is_old)
        PQclear(receive(self, SQL_MEND_LINES));
    PQclear(receive(self, SQL_NOTIFY));
    return end_pipeline(self);
}

static bool tally(store_connection *self, store_tally_visitor *visit, void *context,
                  store_error *why)
{
    begin_operation(self, self->timeout_ms, why);
    if (self->version == 1)
        return fail(self, not_migrated);
    begin_pipeline(self);
    send(self, SQL_TALLY, "");
    PGresult *rows = only_result(self, SQL_TALLY);
    for (int i = 0; i < PQntuples(rows); i++)
        visit(&(store_tally){text_at(rows, i, 0), number_at(rows, i, 1), number_at(rows, i, 2),
                             number_at(rows, i, 3), number_at(rows, i, 4), number_at(rows, i, 5),
                             number_at(rows, i, 6), number_at(rows, i, 7)},
              context);
    PQclear(rows);
    return !self->has_failed;
}

/* ---- Through a connection of the program's. An identity is the database, a blank, and the table.
 * ---- */

static bool identify(const store_request *request, char *identity, store_error *why)
{
    store_connection *self = open_store(request, why);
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
    close_store(self);
    return is_known;
}

/* Returns the result of a statement on that connection, or NULL. */
static PGresult *ask_through(PGconn *theirs, const char *text, int count, const char *const *values,
                             const int *lengths, const int *formats, store_error *why)
{
    store_connection borrowed = {.server = theirs, .why = why};
    if (PQtransactionStatus(theirs) == PQTRANS_ACTIVE ||
        PQpipelineStatus(theirs) != PQ_PIPELINE_OFF) {
        fail(&borrowed,
             "the program's connection is in the middle of a query, or in pipeline mode");
        return NULL;
    }
    return succeeded(&borrowed,
                     PQexecParams(theirs, text, count, NULL, values, lengths, formats, 0));
}

static async_status recognise(void *theirs, const char *identity, store_error *why)
{
    PGresult *found = ask_through(theirs, "SELECT " DATABASE " || ' '", 0, NULL, NULL, NULL, why);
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

/* If the server refuses it, the program's transaction can only roll back, as after any statement.
 */
static bool insert_through(void *theirs, const char *identity, store_insert *row, long timeout_ms,
                           store_error *why)
{
    (void)timeout_ms; /* the session's own limits hold */
    enum { TEXTS = 6, NUMBERS = 3, LONGEST_NAME = 160 };
    const char *table = strchr(identity, ' ') + 1;
    char text[sizeof INSERT_THROUGH + 2 * (size_t)LONGEST_NAME], digits[NUMBERS][24];
    snprintf(text, sizeof text, INSERT_THROUGH, table, table);
    const int64_t numbers[NUMBERS] = {row->timeout, row->delay, row->at};
    const char *values[TEXTS + NUMBERS] = {row->function, row->signature,  row->arguments,
                                           row->context,  row->serial_key, row->unique_key};
    int lengths[TEXTS + NUMBERS] = {0}, is_binary[TEXTS + NUMBERS] = {0};
    for (int i = 0; i < TEXTS; i++) {
        lengths[i] = values[i] ? (int)strlen(values[i]) : 0;
        is_binary[i] = true;
    }
    for (int i = 0; i < NUMBERS; i++) {
        snprintf(digits[i], sizeof *digits, "%" PRId64, numbers[i]);
        values[TEXTS + i] = digits[i];
    }
    PGresult *done = ask_through(theirs, text, TEXTS + NUMBERS, values, lengths, is_binary, why);
    bool is_done = done != NULL;
    PQclear(done);
    return is_done;
}

const store_driver async_store_postgres = {
    .schemes = (const char *const[]){"postgresql://", "postgres://", NULL},
    .lease_ms = LEASE_MS,
    .poll_ms = 1000,
    .is_remote = true,
    .open = open_store,
    .close = close_store,
    .commit = commit,
    .listen = listen_for_rows,
    .list = list,
    .change = change,
    .tally = tally,
    .identify = identify,
    .recognise = recognise,
    .insert_through = insert_through,
};
