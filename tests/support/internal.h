/* What the files of this folder share with each other, but not with tests. */
#ifndef TESTS_SUPPORT_INTERNAL_H
#define TESTS_SUPPORT_INTERNAL_H

#include <stdarg.h>
#include <stdio.h>

/* Check's assertions are macros that name their own line; ours name the test's. */
#define fail_at(file, line, ...) _ck_assert_failed(file, line, "Failed", __VA_ARGS__)

char *format_text_list(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));

/** Returns the rest of `stream`, and closes it. */
char *read_and_close(FILE *stream);

/** Sets the variables that run() promises, and hides those of the make that started us. */
void prepare_environment(void);

void enter_scratch_dir(void);
void remove_scratch_dir(void);

#endif
