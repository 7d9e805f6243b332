/* What a database must do to be a store. Each driver is a library of its own, which comes from the
 * same release as libasyncrt.
 *
 * A row is pending, running or dead. A pending one `waits` until it is `due`, or is ready. A
 * running one has the token of its lease as its `owner`, and that lease ends at `due`. Times are
 * the database's.
 *
 * Of the rows with one serial key, only one has its `turn`, and it keeps that until it is done or
 * dead. A new row, and the next after one that has ended, is only marked for a look. Turns are
 * given in the pollers' transactions, one at a time, so a program's own transaction never holds
 * them up. Where such transactions can overlap, a row with a unique key is marked for a look too,
 * and merges then.
 *
 * One thread uses a connection at a time. */
#ifndef ASYNCRT_STORE_DRIVER_H
#define ASYNCRT_STORE_DRIVER_H

#include <asyncrt.h>
#include <stdint.h>

#define STORE_SCHEMA_VERSION 2

/* A token is `process * STORE_TOKENS + n`, and new for each claim. Processes are negative; the
 * owners that schema 1 wrote are positive. */
#define STORE_TOKENS (INT64_C(1) << 24)

typedef struct store_connection store_connection;

/** Why an operation failed. It never holds a password. */
typedef struct {
    char text[400];
} store_error;

/** A row. Its strings last until the visitor returns. */
typedef struct {
    int64_t id;
    int attempts; /* that have failed */
    const char *arguments, *function, *signature;

    /* Only from a claim. */
    int deaths;          /* of processes that held it, since it last ran to its end */
    int crashes;         /* deaths at which the process held no other */
    const char *context; /* JSON, or NULL */
    long timeout;        /* or 0 */
    bool has_serial_key;

    /* Only from a listing. */
    const char *state;
    const char *error;            /* or NULL */
    const char *created, *due;    /* ISO 8601, in UTC */
    const char *runner, *started; /* NULL unless it is running */
} store_row;

typedef void store_visitor(const store_row *row, void *context);

/** The rows of one function and signature. Its strings last as a row's do. */
typedef struct {
    const char *function, *signature;
    int64_t first; /* the lowest id */
    bool is_stray; /* a program has noted that it cannot run them, and none that it can */

    /* Only from a whole census. */
    int64_t count;
    const char *arguments; /* of the first */
} store_group;

typedef void store_group_visitor(const store_group *group, void *context);

typedef enum {
    OWNER_ALIVE,
    OWNER_DEAD,
    OWNER_DISCONNECTED, /* it has no connection, or is too old to show one */
    OWNER_UNKNOWN,
} owner_state;

/** A process that has running rows. */
typedef struct {
    int64_t process;
    int64_t stamp; /* changes whenever it claims or renews */
    bool has_expired;
    owner_state state;
} store_owner;

typedef void store_owner_visitor(const store_owner *owner);

/* ---- The parts of one transaction, in their order ---- */

typedef struct store_insert {
    struct store_insert *next;
    const char *function, *signature, *arguments;
    const char *context, *serial_key; /* these and the next may be NULL */
    const char *unique_key;           /* nothing is inserted if an unclaimed row has it */
    long timeout, delay;
    int64_t at; /* in seconds since 1970, or 0 */
    int64_t
        token; /* if not 0, it is claimed at once; the driver clears it if the function is paused */
    int64_t firing;       /* if not 0, the function is inserted only once for this time */
    const char *schedule; /* then, the name under which the latest firing is noted */
    bool is_probe;        /* a job's is inserted only if the store shows that it was missed */

    /* If not 0, it is inserted only if the last such row has ended, and is due this many ms after
     * that one was due; or with `is_delay`, after it ended. */
    long period;
    bool is_delay;

    int64_t id; /* set by the driver; 0 if nothing was inserted */
    long due_in;
} store_insert;

typedef enum {
    OUTCOME_DONE,    /* delete it */
    OUTCOME_RELEASE, /* it did not get to run: pending again, after `delay` */
    OUTCOME_RETRY,   /* the same, but it has failed once more */
    OUTCOME_DEAD,
    OUTCOME_UNCLAIM, /* releases whatever has the token, after a commit whose fate is unknown */
    OUTCOME_EXPIRE,  /* releases the rows of process `token`, if its stamp is still `id` */
    OUTCOME_BURY, /* the same, and counts its death against those that it has not excused; if one of
                     those had deaths before, the excused wait for a second */
    OUTCOME_UNFIT, /* releases it, with `signature` added to its own */
    OUTCOME_STRAY, /* notes that of the group with `function` and `signature` */
    OUTCOME_NO_STRAY,
} outcome_kind;

/** It does nothing to a row that has another token by now. */
typedef struct store_outcome {
    struct store_outcome *next;
    outcome_kind kind;
    int64_t id, token;
    long delay;
    bool may_be_job;   /* so a delay counts from now */
    bool ends_turn;    /* it has a serial key, and is done or dead */
    const char *error; /* valid UTF-8, or NULL to keep the last */
    const char *function, *signature;
} store_outcome;

typedef struct {
    int64_t id, token;
    bool is_excused; /* a death now would be for shutdown or a suspect to answer for */
    bool is_kept;    /* set by the driver */
} store_renewal;

typedef enum {
    ORDER_LOOSE,
    ORDER_STRICT,   /* it takes none while a row of these functions is put off after a death */
    ORDER_YIELDING, /* nor while another process has one running */
} claim_order;

/** Takes the ready rows with the lowest ids, unless their function is paused. */
typedef struct store_claim {
    struct store_claim *next;
    const char *keys; /* JSON: [{"f": function, "s": signature, "n": its name today}, ...] */
    int limit;
    int64_t token;
    int64_t after; /* a driver may skip the ids up to this */
    claim_order order;
    store_visitor *visit; /* in any order; the rows count only after the commit */
    void *context;
} store_claim;

/** The poller's share of a transaction. */
typedef struct {
    store_renewal *renewals;
    size_t renewal_count;
    long *readies; /* if set: the rows that have waited long enough; it gets the ms to the next, or
                      -1 */
    bool gives_turns;
    store_claim *claims;
    store_owner_visitor *visit_owner; /* these two may be NULL */
    store_group_visitor *visit_group; /* for those with rows that are ready */
    bool is_whole_census; /* or rather with any that is not dead; and it mends lines that lost their
                             first */
    void *context;
} store_upkeep;

typedef struct {
    int64_t process;    /* this one */
    const char *runner; /* the same for people */
    long timeout_ms;
    bool has_news; /* it leaves rows for other processes */
    store_insert *inserts;
    store_outcome *outcomes;
    store_upkeep upkeep;
} store_batch;

typedef struct {
    const char *location; /* NULL for the default file of `program` */
    const char *program;
    bool is_tool;    /* it neither creates nor migrates the store */
    long timeout_ms; /* for any one operation */
    long open_ms;    /* what is left of that for opening */
} store_request;

/* ---- For people ---- */

/** Chooses rows; 0 and NULL choose any. */
typedef struct {
    int64_t id;
    const char *state, *function;
} store_filter;

/** The last two are for the filter's function. */
typedef enum { CHANGE_RETRY, CHANGE_DELETE, CHANGE_PAUSE, CHANGE_RESUME } store_change;

/** One function's rows. A paused one is listed even if it has none. */
typedef struct {
    const char *function;
    int64_t pending, running, dead;
    int64_t strays;    /* of the pending */
    int64_t oldest_ms; /* for which a pending row has waited, not counting its delay */
    bool is_paused;
    int64_t in_line; /* of the pending: behind another with their serial key */
} store_tally;

typedef void store_tally_visitor(const store_tally *tally, void *context);

enum { STORE_IDENTITY_SIZE = 4200 };

/** What returns a bool returns false, with `why` set, if it fails. */
typedef struct store_driver {
    const char *const *schemes; /* such as "sqlite:"; ends with NULL */
    long lease_ms;
    long poll_ms;   /* how often to look for rows, without being told of any */
    bool is_remote; /* others may reach it while this process cannot */

    /** Creates or migrates the store. Refuses a newer schema untouched. */
    store_connection *(*open)(const store_request *request, store_error *why);
    void (*close)(store_connection *connection);

    /** Writes a location that names this store whatever the working directory. May be NULL. */
    void (*locate)(const store_connection *connection, char *location, size_t size);

    /** Does all of it, durably, or none. */
    bool (*commit)(store_connection *connection, const store_batch *batch, store_error *why);

    /** Takes in the news on a connection that is used for nothing else. Returns a descriptor that
     * is readable when there may be new rows, or -1 if the connection is lost. */
    int (*listen)(store_connection *connection);

    bool (*list)(store_connection *connection, const store_filter *filter, store_visitor *visit,
                 void *context, store_error *why);

    /** Leaves alone the rows whose lease holds. Counts those that it changed. */
    bool (*change)(store_connection *connection, const store_filter *filter, store_change what,
                   int64_t *count, store_error *why);

    /** Visits the functions in the order of their names. */
    bool (*tally)(store_connection *connection, store_tally_visitor *visit, void *context,
                  store_error *why);

    /* ---- Through a connection of the program's, which stays as it is ---- */

    /** Writes what tells this store from all others. It waits for no lock that the program may
     * hold. */
    bool (*identify)(const store_request *request, char *identity, store_error *why);

    /** Returns ASYNC_OK if the connection is to that store; else ASYNC_INVALID or
     * ASYNC_STORE_FAILED. */
    async_status (*recognise)(void *theirs, const char *identity, store_error *why);

    /** Returns whether its transaction keeps all other connections from writing. May be NULL. */
    bool (*locks_out_others)(void *theirs);

    /** Inserts a row that is not claimed and is no job's, within whatever transaction is open. */
    bool (*insert_through)(void *theirs, const char *identity, store_insert *row, long timeout_ms,
                           store_error *why);
} store_driver;

extern ASYNC_API const store_driver async_store_sqlite, async_store_postgres;

/** A driver's library calls this as it is loaded. */
ASYNC_API void async_abi_add_store(const store_driver *driver);

/** What async_sqlite_join() and its like do. */
ASYNC_API async_status async_abi_join_store(const store_driver *driver, void *theirs);

#endif
