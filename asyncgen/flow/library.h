/* What the functions of the C library, and a few others, do with their arguments. */
#ifndef ASYNCGEN_FLOW_LIBRARY_H
#define ASYNCGEN_FLOW_LIBRARY_H

#include "model/body.h"

typedef enum {
    LIBRARY_WAITS = 1 << 0,     /* it may return only when another thread has done something */
    LIBRARY_ALLOCATES = 1 << 1, /* its result */
    LIBRARY_ON_STACK = 1 << 2,  /* its result */
    LIBRARY_RETURNS_FIRST = 1 << 3,
    LIBRARY_COMPARES = 1 << 4, /* so it may stop early */
    LIBRARY_MEASURES = 1 << 5, /* the string that is its first argument */
    LIBRARY_ENDS = 1 << 6,     /* it never returns */
    LIBRARY_CLEANS = 1 << 7,   /* it may be part of freeing something */
    LIBRARY_REPLACES = 1 << 8, /* it lets go of what its `keeper` had been given */
    LIBRARY_READS_ERRNO = 1 << 9,
    LIBRARY_KEEPS_ERRNO = 1 << 10,  /* no caller looks for its failure there */
    LIBRARY_IS_ERRNO = 1 << 11,     /* its result points to that */
    LIBRARY_IS_ATOMIC = 1 << 12,    /* its result is accessed so */
    LIBRARY_SYNCHRONISES = 1 << 13, /* what it changes is made for several threads */
    LIBRARY_RAISES = 1 << 14        /* the signal that is its first argument */
} library_trait;

/** `arguments` has a letter for each; any beyond them are unknown. After a capital, the result
 * points somewhere into that argument.
 *
 *   s  reads a string              r  reads a size's worth      f  frees it
 *   p  a string, up to a size      w  writes a size's worth     k  keeps it
 *   %  a format of printf's        c  copies that to the `w`    l  locks or waits on it
 *   x  writes a string             m  rearranges that much      t  hands it to a thread
 *   a  appends a string            o  reads one object          h  names that thread
 *   e  gets a pointer into the first                            d  detaches it
 *   n  a factor of the size for the pointers before it          -  nothing that matters
 *   g  names state of this thread's, and needs it               u  unknown
 *   i  names such state, and sets it */
typedef struct {
    const char *names;
    const char *arguments; /* NULL if nothing is known of them */
    unsigned traits;
    const char *keeper; /* of what is kept, if another function lets go of it */
} library_function;

/** Returns NULL for a function that is neither the C library's nor known. */
const library_function *find_library_function(const char *name, callee_origin origin);

#endif
