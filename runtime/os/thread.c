#include "os/thread.h"

#include "os/simulation.h"
#include "os/tools.h"

#include <asyncrt.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { KERNEL_NAME_SIZE = 16, MOST_CPU_SETS = 8 /* 8,192 CPUs, the most that Linux supports */ };

static THREAD_LOCAL const char *own_name;

static atomic_int running, changes; /* of the runtime's threads */
static atomic_bool have_started;

/* ---- Floating-point modes, without libm ---- */

static struct {
    uint64_t vector;
    uint16_t x87;
} first_modes;

__attribute__((constructor(101))) static void save_modes(void)
{
#if defined(__x86_64__) || (defined(__i386__) && defined(__SSE__))
    __asm__ volatile("stmxcsr %0; fnstcw %1" : "=m"(first_modes.vector), "=m"(first_modes.x87));
#elif defined(__aarch64__)
    __asm__ volatile("mrs %0, fpcr" : "=r"(first_modes.vector));
#endif
}

static void restore_modes(void)
{
#if defined(__x86_64__) || (defined(__i386__) && defined(__SSE__))
    __asm__ volatile("ldmxcsr %0; fldcw %1" : : "m"(first_modes.vector), "m"(first_modes.x87));
#elif defined(__aarch64__)
    __asm__ volatile("msr fpcr, %0" : : "r"(first_modes.vector));
#endif
}

/* ---- Threads ---- */

/* glibc takes thread-local data out of the stack. */
static int add_local_data(struct dl_phdr_info *object, size_t size, void *total)
{
    (void)size;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_type == PT_TLS)
            *(size_t *)total += object->dlpi_phdr[i].p_memsz + object->dlpi_phdr[i].p_align;
    }
    return 0;
}

static size_t local_data;

/* Once, since the loader's lock must not be taken under ours. What is opened later has its own. */
__attribute__((constructor(101))) static void measure_local_data(void)
{
    dl_iterate_phdr(add_local_data, &local_data);
}

bool threads_have_started(void)
{
    return have_started;
}

int thread_start(pthread_t *thread, size_t stack, void *(*run)(void *), void *argument)
{
    have_started = true;
    /* These belong to the thread that causes them. A fault would be fatal if it were blocked, and
     * a profiler would charge the thread's time to another. */
    static const int own[] = {SIGABRT, SIGBUS,  SIGFPE,  SIGILL,   SIGSEGV,
                              SIGSYS,  SIGTRAP, SIGPROF, SIGVTALRM};
    sigset_t blocked;
    sigfillset(&blocked);
    for (size_t i = 0; i < LENGTH_OF(own); i++)
        sigdelset(&blocked, own[i]);

    pthread_attr_t attributes;
    int error = pthread_attr_init(&attributes);
    if (error)
        return error;
    stack = stack < SIZE_MAX - local_data ? stack + local_data : SIZE_MAX;
    size_t smallest = (size_t)PTHREAD_STACK_MIN;
    error = pthread_attr_setstacksize(&attributes, stack < smallest ? smallest : stack);
    if (!error) {
        sigset_t previous;
        pthread_sigmask(SIG_BLOCK, &blocked, &previous);
        error = is_simulated() ? simulation_start_thread(thread, &attributes, run, argument)
                               : pthread_create(thread, &attributes, run, argument);
        pthread_sigmask(SIG_SETMASK, &previous, NULL);
    }
    pthread_attr_destroy(&attributes);
    return error;
}

static bool continues_character(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80;
}

/* Cuts from the middle, between characters: the end holds the number and its separator. */
static void shorten(const char *name, char kernel_name[static KERNEL_NAME_SIZE])
{
    size_t length = strlen(name);
    size_t head = length;
    size_t tail = 0;
    if (length >= KERNEL_NAME_SIZE) {
        while (tail < KERNEL_NAME_SIZE - 2 && strchr("0123456789", name[length - tail - 1]))
            tail++;
        if (strchr("-_.:#/ ", name[length - tail - 1]))
            tail++;
        head = KERNEL_NAME_SIZE - 1 - tail;
        while (head > 0 && continues_character(name[head]))
            head--;
    }
    memcpy(kernel_name, name, head);
    memcpy(kernel_name + head, name + length - tail, tail);
    kernel_name[head + tail] = '\0';
}

/* Each may be refused: to raise a priority takes privilege. */
static void take_after_main_thread(void)
{
    pid_t main_thread = getpid();
    cpu_set_t sets[MOST_CPU_SETS];
    if (sched_getaffinity(main_thread, sizeof sets, sets) == 0)
        sched_setaffinity(0, sizeof sets, sets);
    struct sched_param priority = {0};
    int policy = sched_getscheduler(main_thread);
    /* With this flag, the kernel passes on neither a real-time policy nor a raised priority. */
    bool resets = policy >= 0 && (policy & SCHED_RESET_ON_FORK);
    policy &= ~SCHED_RESET_ON_FORK;
    if (resets && policy != SCHED_BATCH && policy != SCHED_IDLE)
        policy = SCHED_OTHER;
    if (policy >= 0 && policy != sched_getscheduler(0) &&
        (resets || sched_getparam(main_thread, &priority) == 0))
        pthread_setschedparam(pthread_self(), policy, &priority);
    errno = 0;
    int niceness = getpriority(PRIO_PROCESS, (id_t)main_thread);
    if (errno == 0)
        setpriority(PRIO_PROCESS, 0, resets && niceness < 0 ? 0 : niceness);
}

void thread_begin(const char *name)
{
    changes++;
    running++;
    own_name = name;
    char kernel_name[KERNEL_NAME_SIZE];
    shorten(name, kernel_name);
    pthread_setname_np(pthread_self(), kernel_name);
    take_after_main_thread();
    restore_modes();
}

void thread_end(void)
{
    own_name = NULL;
    running--;
    changes++;
    simulation_end_thread();
}

/* The main thread stays in the kernel's count, and ThreadSanitizer has a thread of its own. */
bool threads_of_program_remain(void)
{
    int changes_before = changes, own = running;
    struct stat tasks;
    return stat("/proc/self/task", &tasks) != 0 || changes != changes_before ||
           (int)tasks.st_nlink - 2 > own + 1 + (tsan_acquire != NULL);
}

const char *async_thread_name(void)
{
    static THREAD_LOCAL char kernel_name[KERNEL_NAME_SIZE];
    if (own_name)
        return own_name;
    pthread_getname_np(pthread_self(), kernel_name, sizeof kernel_name);
    return kernel_name;
}

int thread_id(void)
{
    return gettid();
}

const char *program_name(void)
{
    return program_invocation_short_name;
}

typedef struct {
    uintptr_t address;
    const char *path;
} code_search;

static int find_code(struct dl_phdr_info *object, size_t size, void *argument)
{
    (void)size;
    code_search *search = argument;
    uintptr_t offset = search->address - object->dlpi_addr;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_type == PT_LOAD &&
            offset - object->dlpi_phdr[i].p_vaddr < object->dlpi_phdr[i].p_memsz) {
            *search =
                (code_search){offset, *object->dlpi_name ? object->dlpi_name : program_name()};
            return 1;
        }
    }
    return 0;
}

const char *code_file_of(const void *address, uintptr_t *offset)
{
    code_search search = {(uintptr_t)address, NULL};
    dl_iterate_phdr(find_code, &search);
    *offset = search.address;
    const char *slash = search.path ? strrchr(search.path, '/') : NULL;
    return slash ? slash + 1 : search.path;
}

void thread_fork(fork_stage stage)
{
    if (stage == FORK_CHILD)
        running = own_name != NULL;
    if (stage == FORK_CHILD)
        have_started = false;
    if (stage == FORK_CHILD && own_name) {
        sigset_t none;
        sigemptyset(&none);
        pthread_sigmask(SIG_SETMASK, &none, NULL);
    }
}

/* ---- CPUs ---- */

int cpus_in_affinity(void)
{
    cpu_set_t sets[MOST_CPU_SETS];
    if (sched_getaffinity(getpid(), sizeof sets, sets) == 0)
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
