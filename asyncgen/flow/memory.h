/* What a function's memory holds at one point of its code, as far as that code tells.
 *
 * An object is a variable, or what some pointer points to. A cell is an object or one of its
 * members. A snapshot says what each cell holds. It never changes, and shares most of itself with
 * the one that it was made from, so keeping one is free, and comparing two costs what differs. */
#ifndef ASYNCGEN_FLOW_MEMORY_H
#define ASYNCGEN_FLOW_MEMORY_H

#include "flow/amount.h"
#include "model/body.h"

typedef enum {
    OBJECT_LOCAL,    /* it ends with a block */
    OBJECT_STATIC,   /* a global or a literal, or reached through one */
    OBJECT_ARGUMENT, /* reached through a parameter */
    OBJECT_RESULT    /* a call returned it */
} object_kind;

typedef struct object {
    object_kind kind;
    const char *name; /* a variable's, or the path of the pointer to it, as a tag would spell it */
    const c_variable *variable;
    struct cell *pointer;      /* the cell that pointed to it at the start; or NULL */
    int depth;                 /* of pointers on the way */
    const struct scope *scope; /* of a local */
    struct cell *cells;        /* those that some way has set, the latest first */
    struct cell *mark; /* is set once a result is freed, or a call has overwritten a local */
    GPtrArray *uses;   /* pointer_use, of an argument; or NULL */
    bool is_allocated; /* a result that nothing else knows of */
    bool is_passed_on; /* a result, since its last change */
    guint visit;
} object;

/** What a value was calculated from. */
typedef enum {
    FROM_PARAMETER = 1 << 0,
    FROM_CALL = 1 << 1,   /* or from something else that each call may have its own of */
    FROM_MEMORY = 1 << 2, /* that other code can change, so the value may be out of date */
    FROM_START = 1 << 3,  /* the status of starting a thread, which is 0 if that has worked */
    FROM_DATA = 1 << 4,   /* the contents of the call's own text or array, which others may share */
    OWN_SOURCES = FROM_PARAMETER | FROM_CALL | FROM_DATA
} value_source;

/* A slot tells the elements of an array apart. An even one stands for a constant index, and an odd
 * one for the text of some other index. */
enum { SLOT_ANY = 1 /* a loop's counter */ };

typedef enum { VALUE_UNKNOWN, VALUE_NUMBER, VALUE_POINTER, VALUE_RECORD } value_kind;

/** Also a place in memory: as the pointer to it. A record is the place that it is copied from. */
typedef struct {
    value_kind kind;
    range number; /* of a pointer, its offset in bytes */
    object *target;
    const char *member; /* within the target: "", or such as ".head.size" */
    long long stride;   /* of the last step that moved the pointer */
    guint slot;
    guint8 sources;   /* value_source */
    guint8 picked_by; /* the OWN_SOURCES of the indexes that led here */
    bool is_element;  /* of the array that `member` is */
    bool is_bounded;  /* by a member, so that what is read there is within the target */
    bool is_trailing; /* in an array of one element that ends a struct */
    bool is_possible; /* on some ways here, it is something else */
    bool is_held;     /* by something that is stored here */
    bool is_atomic;   /* it is accessed so */
    bool is_counted;  /* it goes up or down by a constant */
} value;

typedef struct cell {
    object *owner;
    const char *member;
    guint slot;
    guint number; /* from 1, once some way has set it */
    const c_type *type;
    value first; /* what it held at the start, once that has been asked for */
    bool has_first;
    struct cell *next; /* of its owner's */
} cell;

typedef struct {
    cell *cell;
    value content;
    span where; /* it was stored */
} binding;

/** NULL is the one at the start. */
typedef struct snapshot snapshot;

typedef struct {
    arena *arena;
    const snapshot *now;
    GHashTable *cells, *variables;
    guint numbered_cells, fresh_slots;
    long long join_budget; /* in cells */
    GPtrArray *arguments;  /* object: all of that kind */
    const amount *zero;
    const c_variable *index; /* if the body is a parallel loop's */
} memory_state;

/** For a pointer whose type the code does not name. */
extern const c_type any_pointer;

void memory_begin(memory_state *state, arena *owner);
void memory_end(memory_state *state);

object *new_object(memory_state *state, object_kind kind, const char *name);
object *object_of(memory_state *state, const c_variable *variable);

value number_of(memory_state *state, long long constant);
value pointer_to(memory_state *state, object *target);

static inline bool points_to(value pointer, object_kind kind)
{
    return pointer.kind == VALUE_POINTER && pointer.target->kind == kind;
}

/** Returns the place of a member; `path` is such as ".size". */
value member_at(memory_state *state, value place, const char *path);

/** Returns an element of the place that no other store has, or will have. */
value fresh_element(memory_state *state, value place);

/** Returns whether one of its target's cells is the place, or a member of it. */
bool is_within(const cell *part, value place);

/** Returns NULL if the cell has not been set on the way here. */
const binding *content_of_cell(const memory_state *state, const cell *place);

/** Returns whether more than one of the object's cells has been set on the way here. */
bool has_several_contents(const memory_state *state, const object *owner);

value load(memory_state *state, value place, const c_type *type);

/** Returns the cell, or NULL if the place is not known. */
cell *store(memory_state *state, value place, const c_type *type, value content, span where);

/** Makes what is stored in a place, its members and its elements unknown. */
void clear_within(memory_state *state, value place);

/** Notes that a result is freed, or that all of a local may have been written to. */
void discard_object(memory_state *state, object *target);
bool is_discarded(const memory_state *state, const object *target);

/** Returns what a value is that may be either. */
value join(value earlier, value later);

/** Calls `visit` for each cell that holds something else now than it did `before`. */
void visit_changes(const snapshot *before, const snapshot *now,
                   void (*visit)(cell *changed, void *context), void *context);

/** Returns `joined` with the present contents joined in. It has those of `latest` already.
 * While the budget is spent, it returns `joined` as it is, so only the earlier ways are followed.
 */
const snapshot *join_snapshots(memory_state *state, const snapshot *joined, const snapshot *latest);

#endif
