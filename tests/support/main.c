/* The main() of every test program: hands the registered tests to Check.
 *
 *   PROGRAM [--all] [NAME...]
 *
 * A NAME is a test's, or a file's without folder and ".c". --all adds the heavy tests.
 * The environment variable EXCEPT names one to leave out. */
#include "support/internal.h"
#include "support/test.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { TIMEOUT_SECONDS = 120, HEAVY_TIMEOUT_SECONDS = 600, MAX_MESSAGE_BYTES = 1 << 16 };

/* In order of file and line, whichever order the constructors ran in. */
static test_entry *tests;

static bool comes_before(const TTest *a, const TTest *b)
{
    int order = strcmp(a->file, b->file);
    return order != 0 ? order < 0 : a->line < b->line;
}

void register_test(test_entry *entry)
{
    test_entry **link = &tests;
    while (*link && comes_before(&(*link)->check, &entry->check))
        link = &(*link)->next;
    entry->next = *link;
    *link = entry;
}

static bool is_in_file(const test_entry *test, const char *name)
{
    const char *base = strrchr(test->check.file, '/') + 1;
    size_t length = strlen(name);
    return strncmp(base, name, length) == 0 && strcmp(base + length, ".c") == 0;
}

static bool is_selected(const test_entry *test, bool with_heavy, char *const *names)
{
    const char *except = getenv("EXCEPT");
    if (except && strcmp(test->check.name, except) == 0)
        return false;
    bool in_tier = with_heavy || !test->heavy;
    if (!*names)
        return in_tier;
    for (; *names; names++) {
        if (strcmp(test->check.name, *names) == 0 || (in_tier && is_in_file(test, *names)))
            return true;
    }
    return false;
}

static void add_test(Suite *suite, const test_entry *test)
{
    TCase *group = tcase_create(test->check.name);
    tcase_set_timeout(group, test->heavy ? HEAVY_TIMEOUT_SECONDS : TIMEOUT_SECONDS);
    tcase_add_checked_fixture(group, prepare_environment, NULL);
    tcase_add_checked_fixture(group, enter_scratch_dir, remove_scratch_dir);
    tcase_add_loop_test(group, &test->check, 0, test->repeats);
    suite_add_tcase(suite, group);
}

int main(int argc, char **argv)
{
    bool with_heavy = argc > 1 && strcmp(argv[1], "--all") == 0;
    char *const *names = argv + (with_heavy ? 2 : 1);

    Suite *suite = suite_create(program_invocation_short_name);
    for (const test_entry *test = tests; test; test = test->next) {
        if (is_selected(test, with_heavy, names))
            add_test(suite, test);
    }

    check_set_max_msg_size(MAX_MESSAGE_BYTES);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int ran = srunner_ntests_run(runner);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);

    if (ran == 0)
        fprintf(stderr, "%s: no test was selected\n", argv[0]);
    return ran > 0 && failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
