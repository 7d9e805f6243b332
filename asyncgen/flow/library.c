#include "flow/library.h"

#include <string.h>

enum {
    WAITS = LIBRARY_WAITS,
    ALLOCATES = LIBRARY_ALLOCATES,
    FIRST = LIBRARY_RETURNS_FIRST,
    CLEANS = LIBRARY_CLEANS,
    PURE = LIBRARY_KEEPS_ERRNO,
    SYNCHRONISES = LIBRARY_SYNCHRONISES
};

#define ROW(names, arguments, traits)                                                              \
    {                                                                                              \
        names, arguments, traits, NULL                                                             \
    }

static const library_function functions[] = {
    /* Memory */
    ROW("free cfree g_free sqlite3_free closedir freeaddrinfo freeifaddrs", "f", CLEANS),
    ROW("munmap", "f-", CLEANS),
    ROW("realloc reallocarray g_realloc", "f--", ALLOCATES),
    ROW("malloc calloc aligned_alloc g_malloc g_malloc0", "--", ALLOCATES),
    ROW("alloca", "-", LIBRARY_ON_STACK),
    ROW("memcpy memmove", "wcn-", FIRST | PURE),
    ROW("mempcpy", "Wcn-", PURE),
    ROW("bcopy", "cwn", 0),
    ROW("memset", "w-n-", FIRST | CLEANS | PURE),
    ROW("bzero explicit_bzero", "wn-", CLEANS),
    ROW("memcmp bcmp", "rrn", LIBRARY_COMPARES | PURE),
    ROW("memchr memrchr", "R-n", PURE),
    ROW("memmem", "Rnrn", PURE),
    ROW("g_memdup g_memdup2", "rn", ALLOCATES),
    ROW("qsort qsort_r", "mnn-", 0),
    ROW("bsearch", "uRnn-", PURE),
    ROW("lfind lsearch", "uUu--", PURE),

    /* Strings */
    ROW("strlen", "s", LIBRARY_MEASURES | PURE),
    ROW("strnlen", "pn", LIBRARY_MEASURES | PURE),
    ROW("strdup g_strdup", "s", ALLOCATES),
    ROW("strndup g_strndup", "pn", ALLOCATES),
    ROW("strcmp strcasecmp strcoll strverscmp strspn strcspn fnmatch", "ss-", PURE),
    ROW("strncmp strncasecmp", "ppn", PURE),
    ROW("strchr strrchr strchrnul index rindex rawmemchr gettext", "S-", PURE),
    ROW("basename xpg_basename dirname strtok strtok_r", "Usu", PURE),
    ROW("strstr strcasestr strpbrk", "Ss", PURE),
    ROW("strcpy", "xs-", FIRST | PURE),
    ROW("stpcpy", "Xs-", PURE),
    ROW("strcat", "as-", FIRST | PURE),
    ROW("strncat", "apn-", FIRST | PURE),
    ROW("strncpy", "wpn-", FIRST | PURE),
    ROW("stpncpy", "Wpn-", PURE),
    ROW("strlcpy strlcat", "wsn-", PURE),
    ROW("atoi atol atoll atof getenv secure_getenv", "s", PURE),
    ROW("strtol strtoul strtoll strtoull strtod strtof strtold strtoimax strtoumax", "se-", 0),
    ROW("sscanf", "ss", 0),
    ROW("strptime", "Ssu", PURE),
    ROW("regcomp regexec", "us", 0),
    ROW("printf warnx", "%", 0),
    ROW("fprintf dprintf", "-%", 0),
    ROW("syslog async_fail async_fail_permanently async_failed", "-%", PURE),
    ROW("error", "--%", 0),
    ROW("asprintf", "u%", 0),
    ROW("sprintf", "x%", PURE),
    ROW("snprintf", "wn%", PURE),
    ROW("vsprintf", "xs-", PURE),
    ROW("vsnprintf strftime", "wnsu", PURE),
    ROW("abs labs toupper tolower ctype_b_loc strerror getpid", "-", PURE),
    ROW("time strerror_r xpg_strerror_r", NULL, PURE),
    ROW("localtime gmtime ctime asctime", "o", PURE),
    ROW("localtime_r gmtime_r", "ou", PURE),

    /* Files and sockets */
    ROW("unsetenv puts remove unlink rmdir chdir chroot opendir system inet_addr "
        "gethostbyname getpwnam getgrnam",
        "s", 0),
    ROW("fopen freopen popen rename link symlink setenv", "ss-", 0),
    ROW("open creat access mkdir mkfifo chmod chown truncate dlopen fputs", "s--", 0),
    ROW("openat faccessat mkdirat unlinkat", "-s--", 0),
    ROW("fstatat inet_pton", "-su-", 0),
    ROW("stat lstat statvfs realpath inet_aton", "su", 0),
    ROW("readlink", "swn", 0),
    ROW("getcwd gethostname", "wn", 0),
    ROW("putchar fputc putc fflush", "--", 0),
    ROW("close", "-", CLEANS),
    ROW("fwrite fwrite_unlocked", "rnn-", 0),
    ROW("fread fread_unlocked", "wnn-", WAITS),
    ROW("fgets fgets_unlocked", "Wn-", WAITS),
    ROW("write pwrite send mq_send", "-rn-", 0),
    ROW("read pread recv recvfrom", "-wn-", WAITS),
    ROW("sendto", "-rn-rn", 0),
    ROW("connect bind", "-rn", 0),
    ROW("setsockopt", "---rn", 0),
    ROW("getnameinfo", "rnu-u--", 0),
    ROW("getaddrinfo", "ssou", 0),
    ROW("accept accept4 readv preadv recvmsg recvmmsg poll ppoll select pselect epoll_wait "
        "epoll_pwait epoll_pwait2 eventfd_read getc fgetc getchar getc_unlocked fgetc_unlocked "
        "getchar_unlocked getwc fgetwc fgetws getline getdelim scanf fscanf mq_receive "
        "mq_timedreceive msgrcv semop semtimedop flock lockf wait waitpid waitid wait4 pause "
        "sigsuspend sigwait sigwaitinfo sigtimedwait syscall swapcontext",
        NULL, WAITS),

    /* What stays with the library */
    ROW("putenv", "k", 0),
    ROW("on_exit async_on_shutdown async_set_error_handler", "-k--", 0),
    {"tsearch", "ku-", 0, "tree"},
    {"tdelete tdestroy", "uu-", LIBRARY_REPLACES, "tree"},
    {"setvbuf setbuf setbuffer", "-k--", 0, "stream"},
    {"fclose pclose", "f", CLEANS | LIBRARY_REPLACES, "stream"},
    {"openlog closelog", "k--", LIBRARY_REPLACES, "log"},

    /* A thread's own state */
    ROW("errno_location", "", LIBRARY_IS_ERRNO | PURE),
    ROW("perror", "s", LIBRARY_READS_ERRNO),
    ROW("warn", "%", LIBRARY_READS_ERRNO),
    ROW("err", "-%", LIBRARY_READS_ERRNO | WAITS | LIBRARY_ENDS),
    ROW("setjmp sigsetjmp", "i-", PURE),
    ROW("longjmp siglongjmp", "g-", LIBRARY_ENDS),
    ROW("pthread_setspecific tss_set", "ik", LIBRARY_REPLACES),
    ROW("pthread_getspecific tss_get", "g", PURE),

    /* Threads */
    ROW("pthread_create", "hh-t", 0),
    ROW("thrd_create", "h-t", 0),
    ROW("pthread_detach thrd_detach pthread_attr_setdetachstate", "d-", 0),
    ROW("async_execute async_submit async_supply async_on_done async_then", "--t-", 0),
    ROW("async_on_done_in async_then_in async_schedule", "---t", 0),
    ROW("async_release async_retain async_last_status async_thread_name async_attempt", "-",
        CLEANS | PURE),
    ROW("pthread_mutex_unlock pthread_rwlock_unlock pthread_spin_unlock pthread_cond_signal "
        "pthread_cond_broadcast sem_post mtx_unlock cnd_signal cnd_broadcast",
        "l", 0),
    ROW("pthread_mutex_lock pthread_mutex_trylock pthread_mutex_timedlock pthread_rwlock_rdlock "
        "pthread_rwlock_wrlock pthread_rwlock_tryrdlock pthread_rwlock_trywrlock pthread_spin_lock "
        "pthread_spin_trylock pthread_barrier_wait sem_wait sem_trywait sem_timedwait mtx_lock "
        "mtx_trylock mtx_timedlock",
        "l-", WAITS),
    ROW("pthread_cond_wait pthread_cond_timedwait pthread_cond_clockwait cnd_wait cnd_timedwait",
        "ll--", WAITS),
    ROW("pthread_join pthread_tryjoin_np pthread_timedjoin_np pthread_clockjoin_np thrd_join "
        "pthread_mutex_clocklock pthread_rwlock_timedrdlock pthread_rwlock_timedwrlock "
        "pthread_rwlock_clockrdlock pthread_rwlock_clockwrlock sem_clockwait sem_getvalue",
        NULL, WAITS | SYNCHRONISES),
    ROW("pthread_mutex_destroy pthread_cond_destroy pthread_rwlock_destroy sem_destroy", NULL,
        CLEANS | SYNCHRONISES),
    ROW("async_atomic", "-", FIRST | LIBRARY_IS_ATOMIC | PURE),

    /* exit() finishes the queued calls while its caller's locals are still there. */
    ROW("exit errx", "-%", WAITS | LIBRARY_ENDS),
    ROW("abort Exit quick_exit assert_fail unreachable trap", "----", LIBRARY_ENDS | CLEANS),
    ROW("raise", "-", LIBRARY_RAISES),
    ROW("expect", "--", FIRST | CLEANS | PURE),
    ROW("object_size dynamic_object_size constant_p", "--", CLEANS | PURE),
};

static GHashTable *index_functions(void)
{
    GHashTable *by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < G_N_ELEMENTS(functions); i++) {
        g_auto(GStrv) names = g_strsplit(functions[i].names, " ", -1);
        for (char **name = names; *name; name++)
            g_hash_table_insert(by_name, g_strdup(*name), (void *)&functions[i]);
    }
    return by_name;
}

static bool has_any_prefix(const char *name, const char *const *prefixes)
{
    while (*prefixes && !g_str_has_prefix(name, *prefixes))
        prefixes++;
    return *prefixes != NULL;
}

const library_function *find_library_function(const char *name, callee_origin origin)
{
    static const char *const other_libraries[] = {"async_", "g_", "sqlite3_", NULL};
    static const char *const for_threads[] = {"pthread_", "thrd_",   "mtx_",  "cnd_",      "tss_",
                                              "sem_",     "atomic_", "sync_", "call_once", NULL};
    static const library_function plain = ROW("", NULL, 0), threads = ROW("", NULL, SYNCHRONISES);
    static GHashTable *by_name;
    if (!by_name)
        by_name = index_functions();
    if (origin != CALLEE_STANDARD)
        return has_any_prefix(name, other_libraries) ? g_hash_table_lookup(by_name, name) : NULL;

    /* Headers turn memcpy into such as __builtin___memcpy_chk, whose sizes come last. */
    name += g_str_has_prefix(name, "__builtin_") ? strlen("__builtin_") : 0;
    name += strspn(name, "_");
    bool is_checked = g_str_has_suffix(name, "_chk");
    g_autofree char *bare = g_strndup(name, strlen(name) - (is_checked ? strlen("_chk") : 0));
    const library_function *found = g_hash_table_lookup(by_name, bare);
    if (found && !(is_checked && found->arguments && strchr(found->arguments, '%')))
        return found;
    return has_any_prefix(name, for_threads) ? &threads : &plain;
}
