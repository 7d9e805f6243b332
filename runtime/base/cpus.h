/* How many CPUs this process can really use. */
#ifndef ASYNCRT_BASE_CPUS_H
#define ASYNCRT_BASE_CPUS_H

int cpus_in_affinity(void);

/** Returns the tightest CPU quota on a process's cgroup or its ancestors, rounded up, or INT_MAX.
 * `membership` is a file like /proc/self/cgroup, and `root` a folder like /sys/fs/cgroup. */
int cpus_in_quota(const char *membership, const char *root);

/** The lesser of the two, and at least 1. */
int cpus_usable(void);

#endif
