/* How these tests compile generated code. */
#ifndef TESTS_GENERATOR_TOOLCHAIN_H
#define TESTS_GENERATOR_TOOLCHAIN_H

#include "support/test.h"

#define FIXTURES "\"$SOURCE_DIR\"/tests/generator/fixtures"

#define STRICT                                                                                     \
    "-Wall -Wextra -Wpedantic -Werror -Wshadow -Wconversion -Wcast-qual -Wmissing-prototypes "     \
    "-Wstrict-prototypes"

/** Copies a folder of fixtures into the scratch folder. */
#define use_fixtures(folder) run_ok("cp -R " FIXTURES "/%s/. .", folder)

#endif
