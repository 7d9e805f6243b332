#include "base/cpus.h"

#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int cpus_in_affinity(void)
{
    cpu_set_t sets[8]; /* 8,192 CPUs, the most that Linux supports */
    if (sched_getaffinity(0, sizeof sets, sets) == 0)
        return CPU_COUNT_S(sizeof sets, sets);
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    return online > 0 ? (int)online : 1;
}

/* Reads the numbers that begin a file. One that is missing, or "max", reads as 0. */
static void read_numbers(const char *folder, const char *name, long long *numbers, int count)
{
    char path[PATH_MAX + 32];
    char line[64] = "";
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (file) {
        if (!fgets(line, sizeof line, file))
            line[0] = '\0';
        fclose(file);
    }
    char *rest = line;
    for (int i = 0; i < count; i++)
        numbers[i] = strtoll(rest, &rest, 10);
}

static int quota_of(const char *folder, bool unified)
{
    long long quota_and_period[2];
    if (unified) {
        read_numbers(folder, "cpu.max", quota_and_period, 2);
    } else {
        read_numbers(folder, "cpu.cfs_quota_us", &quota_and_period[0], 1);
        read_numbers(folder, "cpu.cfs_period_us", &quota_and_period[1], 1);
    }
    if (quota_and_period[0] <= 0 || quota_and_period[1] <= 0)
        return INT_MAX;
    long long cpus = (quota_and_period[0] - 1) / quota_and_period[1] + 1;
    return cpus < INT_MAX ? (int)cpus : INT_MAX;
}

/* A container may see its own group mounted as the root, so every ancestor is tried. */
static int tightest_quota(const char *root, const char *group, bool unified)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s%s%s", root, unified ? "" : "/cpu", group);
    int tightest = INT_MAX;
    for (;;) {
        int quota = quota_of(folder, unified);
        tightest = quota < tightest ? quota : tightest;
        char *slash = strrchr(folder, '/');
        if (!slash || (size_t)(slash - folder) < strlen(root))
            return tightest;
        *slash = '\0';
    }
}

static bool lists_cpu(char *controllers)
{
    for (const char *name; (name = strsep(&controllers, ","));) {
        if (strcmp(name, "cpu") == 0)
            return true;
    }
    return false;
}

int cpus_in_quota(const char *membership, const char *root)
{
    int tightest = INT_MAX;
    FILE *file = fopen(membership, "re");
    if (!file)
        return tightest;
    char line[PATH_MAX];
    while (fgets(line, sizeof line, file)) { /* id:controllers:group; version 2 lists none */
        char *group = line;
        strsep(&group, ":");
        char *controllers = strsep(&group, ":");
        if (!group)
            continue;
        group[strcspn(group, "\n")] = '\0';
        bool unified = *controllers == '\0';
        if (unified || lists_cpu(controllers)) {
            int quota = tightest_quota(root, group, unified);
            tightest = quota < tightest ? quota : tightest;
        }
    }
    fclose(file);
    return tightest;
}

int cpus_usable(void)
{
    int affinity = cpus_in_affinity();
    int quota = cpus_in_quota("/proc/self/cgroup", "/sys/fs/cgroup");
    return quota < affinity ? quota : affinity;
}
