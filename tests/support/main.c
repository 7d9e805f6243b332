/* The main() of every test program: hands the registered tests to Check.
 *
 *   PROGRAM [--all] [NAME...]
 *
 * A NAME is a test's, or a file's without folder and ".c". --all adds the heavy tests.
 * The environment variable EXCEPT names one to leave out, and SHARDS says how many may run at once.
 */
#include "support/internal.h"
#include "support/test.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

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

/* Runs every `stride`-th test of the list, and returns whether all passed. */
static bool run_tests(const test_entry *first, int stride)
{
    Suite *suite = suite_create(program_invocation_short_name);
    for (int i = 0; first; first = first->next, i++) {
        if (i % stride == 0)
            add_test(suite, first);
    }
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    bool has_passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return has_passed;
}

static bool run_in_shards(int shards)
{
    int started = 0, passed = 0;
    for (const test_entry *first = tests; first && started < shards; first = first->next) {
        if (fork() == 0)
            exit(run_tests(first, shards) ? EXIT_SUCCESS : EXIT_FAILURE);
        started++;
    }
    for (int status; wait(&status) > 0;)
        passed += status == 0;
    return passed == started;
}

int main(int argc, char **argv)
{
    bool with_heavy = argc > 1 && strcmp(argv[1], "--all") == 0;
    for (test_entry **link = &tests; *link;) {
        if (is_selected(*link, with_heavy, argv + (with_heavy ? 2 : 1)))
            link = &(*link)->next;
        else
            *link = (*link)->next;
    }
    if (!tests) {
        fprintf(stderr, "%s: no test was selected\n", argv[0]);
        return EXIT_FAILURE;
    }

    check_set_max_msg_size(MAX_MESSAGE_BYTES);
    const char *wanted = getenv("SHARDS");
    int shards = wanted ? (int)strtol(wanted, NULL, 10) : 1;
    return (shards > 1 ? run_in_shards(shards) : run_tests(tests, 1)) ? EXIT_SUCCESS : EXIT_FAILURE;
}
