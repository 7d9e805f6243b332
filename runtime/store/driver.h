/* What a database must do to be a store: connect, and run the statements that are named here. Their
 * SQL is in drivers/statements.h. Each driver is a library of its own, which comes from the same
 * release as libasyncrt. One thread uses a connection at a time.
 *
 * A call is a row, with one of these states. Times are the database's.
 *
 *     new -> delayed -> blocked -> arrived -> in_line -> pending -> running -> gone, or dead
 *                                                           ^          |
 *                                                           +-- retrying, put_off
 *
 * It skips those that do not apply. To store it is one INSERT, which reads no other row. The rest
 * of its way to `pending` is made by *chores*, which any consumer does, some rows at a time:
 *
 *   new       It has a unique key, and may merge into an earlier call.
 *   delayed   It waits until it is `due`. So does one that is retrying, or put off after a crash.
 *   blocked   It waits until the batch that it comes after has no rows but dead ones.
 *   arrived   It has a serial key, and gets its turn if it is the first of its lines. Otherwise it
 *             is in line, and arrives again when it has become the first.
 *
 * A running row has the token of its claim as its `owner`, and its lease ends at `due`. A row
 * that `is_cancelled` goes as soon as it is not running. Triggers see to that, and keep the counts
 * of batches, so no statement can forget either. */
#ifndef ASYNCRT_STORE_DRIVER_H
#define ASYNCRT_STORE_DRIVER_H

#include <asyncrt.h>
#include <stdint.h>
#include <stdlib.h>

#define STORE_SCHEMA_VERSION 3

/* The most rows that one chore, or one change by hand, deals with. */
#define STORE_STEP 1000

/* Rows are claimed in the order of this number. */
#define STORE_PRIORITY_WEIGHT 2305843009213693952
#define STORE_URGENCY(id, priority) ((id) - (priority)*STORE_PRIORITY_WEIGHT)

/* A batch with no rows is forgotten after a week. */
#define STORE_BATCH_MEMORY_MS 604800000

/* A token is `process * STORE_TOKENS + n`, and new for each claim. Processes are negative. */
#define STORE_TOKENS (INT64_C(1) << 24)

/* Each with its values, and after the arrow, the columns of its rows. Times are in ms. A list is a
 * JSON array of ids. `groups` is text with a line "function signature" for each. */
typedef enum {
    /* function, signature, arguments, context, timeout, batch, priority, and then: */
    SQL_INSERT,         /* state, serial key, function key, unique key, delay, at, after */
    SQL_INSERT_CLAIMED, /* token, lease, runner -> id, unless a pause has left it pending */

    /* Outcomes. They leave alone a row that another process has claimed. */
    SQL_FINISH,   /* list, process */
    SQL_PUT_BACK, /* id, token, state, delay, has run, has failed, error, mark for its signature */
    SQL_UNCLAIM,  /* token */
    SQL_REAP,     /* process, the stamp that it must still have, has died */
    SQL_END_JOB,  /* job: its delay counts from now */
    SQL_NOTE_START, /* id, token: it counts against its rate from now */

    /* Chores. One transaction does them at a time; in another they do nothing, and do not wait. */
    SQL_TRY_LOCK,
    SQL_SUM_CHANGES, /* into the counts of their batches */
    SQL_UNBLOCK,     /* -> a row for each */
    SQL_FORGET_BATCHES,
    SQL_SORT_NEW, /* -> a row for each */
    SQL_DROP_MERGED,
    SQL_JOIN_LINES,
    SQL_WAKE,
    SQL_END_TURNS,
    SQL_GIVE_TURNS,
    SQL_ADD_JOB,  /* name, former name */
    SQL_ADD_RUN,  /* job, its `last` as it was read, function, signature, keys, priority */
    SQL_SAVE_JOB, /* job, its `last` as it was read, the new one, name, former name, schedule */
    SQL_PROBE,    /* is a poll, this process -> probe_column */

    /* A claim with a limit for the store counts as a chore, and has these around it. */
    SQL_END_STARTS,  /* of calls that no longer run */
    SQL_DROP_STARTS, /* that no longer count */
    SQL_ADD_STARTS,  /* keys, token */
    SQL_NEXT_START,  /* keys -> the time until a rate may allow another row */

    SQL_CLAIM, /* keys, limit, token, an urgency to start after and one to stop before, claim_order,
                  lease, runner */
    SQL_FETCH, /* token -> row_column; by urgency */
    SQL_RENEW, /* list, list of those that are excused, process -> id, token unless cancelled */
    SQL_OWNERS, /* this process -> process, stamp, has expired, lease, owner_state */
    SQL_GROUPS, /* groups -> function, signature, is taken, a row's arguments unless it is given */
    SQL_OFFER,  /* process, for how long, groups that it takes, groups that it declines */
    SQL_RETIRE, /* process: removes its offer, and those that have run out */
    SQL_READ_JOB, /* name, former name, schedule, function key, function -> job_column */

    SQL_COUNT_BATCH,      /* batch -> the members of async_batch_counts */
    SQL_CANCEL_BATCH,     /* batch -> a row for each; it counts as a chore */
    SQL_FIND_UNCANCELLED, /* batch -> a row, if that has left any */

    /* For people. A choice is: an id to go on after, the last id, state, function, batch, text. */
    SQL_LOCK,
    SQL_LIST,   /* choice -> id, failures, function, ... as asyncctl prints them; by id */
    SQL_RETRY,  /* choice, only those that have failed -> id, whether there are more */
    SQL_DELETE, /* choice -> the same */
    SQL_CANCEL, /* choice -> the same */
    SQL_HOLD,   /* choice -> the same; it delays those that are blocked or in line */
    SQL_WAITS,  /* -> batch, the batch that rows of it are blocked by, function */
    SQL_PAUSE,  /* function -> a row, if that is a change */
    SQL_RESUME,
    SQL_PAUSES, /* -> function */
    SQL_TALLY,  /* an id to go on after -> the last id, function, the numbers of a store_tally */
    SQL_COUNT
} store_statement;

/* A claim's keys are JSON: [{"f": function, "s": signature, "m": how many its limit allows, "n":
 * the function's name today}, ...]. A limit for the store adds "l": its first name, "r": running,
 * "t": rate, "p": per. It takes the most urgent pending rows, unless their function is paused. */
typedef enum {
    ORDER_LOOSE,
    ORDER_STRICT,   /* it takes none while a row of these functions is put off */
    ORDER_YIELDING, /* nor while another process has one running */
} claim_order;

typedef enum {
    ROW_ID,
    ROW_FUNCTION,
    ROW_SIGNATURE,
    ROW_ARGUMENTS,
    ROW_CONTEXT,
    ROW_TIMEOUT,
    ROW_ATTEMPTS, /* that have failed */
    ROW_DEATHS,   /* of processes that held it, since it last ran to its end */
    ROW_CRASHES,  /* deaths at which the process held no other */
    ROW_IS_SERIAL,
    ROW_AGE,
    ROW_HAS_HISTORY, /* of failures or deaths, although a retry by hand may have cleared those */
    ROW_PRIORITY,
    ROW_BATCH,
    ROW_COLUMNS
} row_column;

typedef enum {
    PROBE_HAS_ROWS, /* that wait; only for a poll */
    PROBE_HAS_NEW,
    PROBE_HAS_TURNS, /* to give, perhaps */
    PROBE_DUE_IN,
    PROBE_HAS_BATCH_WORK,
    PROBE_HAS_CANCELLED, /* rows that this process runs */
} probe_column;

typedef enum {
    JOB_ID,
    JOB_LAST, /* the time of its last firing; with a fixed delay, of its last run's end */
    JOB_NOW,
    JOB_HAS_SCHEDULE, /* the one that was given */
    JOB_HAS_STARTED_RUN,
    JOB_HAS_WAITING_RUN,
    JOB_IS_PAUSED,
    JOB_COLUMNS
} job_column;

typedef enum {
    OWNER_ALIVE,
    OWNER_DEAD,
    OWNER_DISCONNECTED,
    OWNER_UNKNOWN,
} owner_state;

/* ---- Values and rows ---- */

typedef struct {
    enum { VALUE_END, VALUE_TEXT, VALUE_NUMBER } kind;
    union {
        const char *text; /* may be NULL */
        int64_t number;
    };
} store_value;

enum { STORE_MOST_VALUES = 14, STORE_MOST_COLUMNS = 14 };

#define TEXT(value) ((store_value){VALUE_TEXT, .text = (value)})
#define NUMBER(value) ((store_value){VALUE_NUMBER, .number = (value)})
#define VALUES(...) ((const store_value[]){__VA_ARGS__, {.kind = VALUE_END}})
#define NO_VALUES ((const store_value[]){{.kind = VALUE_END}})

/** Each column is text, or NULL. They last until it returns. */
typedef void store_visitor(const char *const *columns, void *context);

/** A visitor that adds 1 to an int. */
static inline void store_count_row(const char *const *columns, void *count)
{
    (void)columns;
    ++*(int *)count;
}

/** NULL is 0, and so is false. */
static inline int64_t column_number(const char *column)
{
    return !column ? 0 : *column == 't' ? 1 : strtoll(column, NULL, 10);
}

/* ---- Drivers ---- */

/** Why an operation failed. It never holds a password. */
typedef struct {
    char text[400];
} store_error;

/** Each driver's own connection starts with this. */
typedef struct {
    const struct store_driver *driver;
} store_connection;

typedef struct {
    const char *location; /* NULL for the default file of `program` */
    const char *program;
    bool is_tool;    /* it neither creates nor migrates the store */
    long timeout_ms; /* for any one operation */
    long open_ms;    /* what is left of that for opening */
    long lease_ms;
    int64_t process;
} store_request;

enum { STORE_IDENTITY_SIZE = 4200 };

/** What fails sets `why`. A connection on which an operation has failed can only be closed. */
typedef struct store_driver {
    const char *const *schemes; /* such as "sqlite:"; ends with NULL */
    long lease_ms;              /* by default */
    long poll_ms;               /* how often to look for rows, without being told of any */
    bool is_remote;             /* others may reach it while this process cannot */

    /** Creates or migrates the store. Refuses a newer schema untouched. */
    store_connection *(*open)(const store_request *request, store_error *why);
    void (*close)(store_connection *connection);

    /** Writes a location that names this store whatever the working directory. May be NULL. */
    void (*locate)(const store_connection *connection, char *location, size_t size);

    /** Returns whether so many bytes of calls leave the room to run all calls. May be NULL. */
    bool (*has_room)(store_connection *connection, size_t size, store_error *why);

    /* An operation is begin(), any number of run(), and finish(), which returns whether all of it
     * has succeeded. One that writes has a commit() in between. All before that is durable or
     * undone as a whole, and what follows it only reads. Visitors may run as late as finish(). */
    void (*begin)(store_connection *connection, bool writes, long timeout_ms, store_error *why);
    void (*run)(store_connection *connection, store_statement statement, const store_value *values,
                store_visitor *visit, void *context);
    void (*commit)(store_connection *connection, bool has_news_for_consumers);
    bool (*finish)(store_connection *connection);

    /** Takes in the news on a connection that is used for nothing else. Returns a descriptor that
     * is readable when there may be new rows, or -1 if the connection is lost. */
    int (*listen)(store_connection *connection);

    /* ---- Through a connection of the program's ---- */

    /** Writes what tells this store from all others. It waits for no lock that the program may
     * hold. */
    bool (*identify)(const store_request *request, char *identity, store_error *why);

    /** Returns ASYNC_OK if the connection is to that store; else ASYNC_INVALID or
     * ASYNC_STORE_FAILED. */
    async_status (*recognise)(void *theirs, const char *identity, long timeout_ms,
                              store_error *why);

    /** Returns whether its transaction keeps all other connections from writing. May be NULL. */
    bool (*locks_out_others)(void *theirs);

    /** Runs SQL_INSERT within whatever transaction is open. Returns ASYNC_STORE_FAILED, or
     * ASYNC_REJECTED if none is open and another connection has to store the call. */
    async_status (*insert_through)(void *theirs, const char *identity, const store_value *values,
                                   long timeout_ms, store_error *why);
} store_driver;

static inline void store_query(store_connection *store, store_statement statement,
                               const store_value *values, store_visitor *visit, void *context)
{
    store->driver->run(store, statement, values, visit, context);
}

static inline void store_run(store_connection *store, store_statement statement,
                             const store_value *values)
{
    store_query(store, statement, values, NULL, NULL);
}

/** Returns what is wrong with a store that has this schema, or NULL. Only a program migrates one,
 * since the processes of the earlier release then lose it. */
static inline const char *store_check_version(int64_t version, bool is_tool)
{
    if (version > STORE_SCHEMA_VERSION)
        return "its schema is from a newer asyncrt, so it is left untouched";
    if (!is_tool || version == STORE_SCHEMA_VERSION)
        return NULL;
    return version == 0
               ? "it holds no stored calls"
               : "its schema is older; start a program of this release first, which migrates it";
}

extern ASYNC_API const store_driver async_store_sqlite, async_store_postgres;

/** A driver's library calls this as it is loaded. */
ASYNC_API void async_abi_add_store(const store_driver *driver);

/** What async_sqlite_join() and its like do. */
ASYNC_API async_status async_abi_join_store(const store_driver *driver, void *theirs);

#endif
