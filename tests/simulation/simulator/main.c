/* Runs random programs on the runtime, under random schedules, and checks what happens.
 *
 *   simulator [--first SEED] [--seeds COUNT]     a line for each seed that fails
 *   simulator --show SEED                        one seed, with its program and its history
 *
 *   --with FEATURE,...      are on in every seed
 *   --without FEATURE,...   are off
 *   --within FEATURE,...    all others are off
 *
 * For each seed, in a process of its own, plan.c writes a program, perform.c runs it on the threads
 * of scheduler.c, and checker.c judges it; a seed with the feature "groups" runs groups.c instead.
 * A seed repeats its run, given the same features and the same build. */
#include "checker.h"
#include "perform.h"
#include "scheduler.h"
#include "wake_ups.h"

#include <getopt.h>
#include <malloc.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/wait.h>
#include <unistd.h>

enum { REAL_SECONDS_PER_SEED = 60, BAD_USAGE = 2 };

static uint64_t first_seed = 1, seed_count = 1000, with, without;

static _Noreturn void explain_usage(void)
{
    fprintf(stderr, "usage: simulator [--first SEED] [--seeds COUNT] [--show SEED]\n"
                    "                 [--with | --without | --within FEATURE,...]...\nfeatures:");
    for (feature f = 0; f < FEATURE_COUNT; f++)
        fprintf(stderr, " %s", feature_names[f]);
    fprintf(stderr, "\n");
    exit(BAD_USAGE);
}

static uint64_t parse_features(char *list)
{
    uint64_t features = 0;
    for (const char *name; (name = strsep(&list, ","));) {
        feature f = 0;
        while (f < FEATURE_COUNT && strcmp(feature_names[f], name) != 0)
            f++;
        if (f == FEATURE_COUNT)
            explain_usage();
        features |= BIT(f);
    }
    return features;
}

static uint64_t parse_number(const char *text)
{
    char *end;
    uint64_t number = strtoull(text, &end, 10);
    if (end == text || *end)
        explain_usage();
    return number;
}

static void parse_options(int argc, char **argv)
{
    static const struct option options[] = {{"first", required_argument, NULL, 'f'},
                                            {"seeds", required_argument, NULL, 'n'},
                                            {"show", required_argument, NULL, 's'},
                                            {"with", required_argument, NULL, 'w'},
                                            {"without", required_argument, NULL, 'o'},
                                            {"within", required_argument, NULL, 'i'},
                                            {0}};
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        is_verbose |= option == 's';
        if (option == 'f' || option == 's')
            first_seed = parse_number(optarg);
        else if (option == 'n')
            seed_count = parse_number(optarg);
        else if (option == 'w')
            with |= parse_features(optarg);
        else if (option == 'o')
            without |= parse_features(optarg);
        else if (option == 'i')
            without |= ~parse_features(optarg);
        else
            explain_usage();
    }
    if (optind < argc)
        explain_usage();
}

/* The runtime hashes addresses, so a run repeats only if they do. */
static void fix_addresses(char **argv)
{
    int persona = personality(0xffffffff);
    if (persona != -1 && persona & ADDR_NO_RANDOMIZE)
        return;
    if (persona != -1 && personality((unsigned long)persona | ADDR_NO_RANDOMIZE) != -1)
        execv("/proc/self/exe", argv);
    perror("simulator: addresses stay random, so a seed may not repeat its run");
}

/* The baton passes fastest on one CPU. */
static void stay_on_this_cpu(void)
{
    unsigned cpu;
    cpu_set_t one;
    CPU_ZERO(&one);
    if (getcpu(&cpu, NULL) != 0)
        return;
    CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof one, &one);
}

static _Noreturn void simulate(uint64_t seed)
{
    alarm(REAL_SECONDS_PER_SEED); /* for a loop that has no atomic in it */
    plan_generate(seed, with, without);
    if (is_verbose) {
        plan_print();
        printf("History\n");
    }
    sim_run(seed, perform_plan, fail_as_hang, check_no_wake_up_is_lost);
}

/* A child's report of one line goes through a pipe, so that it can be put after the seed. */
static bool passes(uint64_t seed)
{
    int report[2], status = 0;
    pid_t child = pipe(report) == 0 ? fork() : -1;
    if (child < 0) {
        perror("simulator");
        exit(EXIT_FAILURE);
    }
    if (child == 0) {
        if (!is_verbose)
            dup2(report[1], STDOUT_FILENO);
        simulate(seed);
    }
    close(report[1]);
    waitpid(child, &status, 0);
    char line[256] = "";
    bool has_report = read(report[0], line, sizeof line - 1) > 0;
    close(report[0]);

    if (has_report)
        printf("seed %llu: %s", (unsigned long long)seed, line);
    else if (WIFSIGNALED(status))
        printf("seed %llu: crash: %s\n", (unsigned long long)seed, strsignal(WTERMSIG(status)));
    else if (status != 0 && !is_verbose)
        printf("seed %llu: crash: exit status %d\n", (unsigned long long)seed, WEXITSTATUS(status));
    return status == 0;
}

int main(int argc, char **argv)
{
    /* Printing must not allocate, or it would move what the runtime allocates. */
    static char output[BUFSIZ];
    setvbuf(stdout, output, _IOLBF, sizeof output);
    fix_addresses(argv);
    parse_options(argc, argv);
    stay_on_this_cpu();
#ifdef M_ARENA_MAX
    mallopt(M_ARENA_MAX, 1);
#endif

    seed_count = is_verbose ? 1 : seed_count;
    uint64_t failed = 0;
    for (uint64_t seed = first_seed; seed < first_seed + seed_count; seed++)
        failed += !passes(seed);
    printf("%llu passed, %llu failed\n", (unsigned long long)(seed_count - failed),
           (unsigned long long)failed);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
