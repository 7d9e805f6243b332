/* Reads annotations out of comments and gives them their meaning. */
#ifndef ASYNCGEN_ANNOTATION_ANNOTATION_H
#define ASYNCGEN_ANNOTATION_ANNOTATION_H

#include "model/unit.h"

/** Fills in a scanned unit's executors, functions and direct marks. Every annotation ends up in
 * one of those, or is reported. */
void read_annotations(source_unit *unit);

#endif
