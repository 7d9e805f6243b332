/* Rows on standard output, one at a time, since there may be millions. */
#ifndef ASYNCRT_STORE_CTL_PRINT_H
#define ASYNCRT_STORE_CTL_PRINT_H

#include "store/driver.h"

typedef struct {
    bool is_json;
    bool is_list; /* else one row, in full */
    int64_t rows;
} printer;

void print_row(const store_row *row, void *out);
void print_end(const printer *out);

#endif
