#include "base/thread.h"

#include "base/compiler.h"

#include <asyncrt.h>
#include <limits.h>
#include <signal.h>
#include <string.h>

enum { KERNEL_NAME_SIZE = 16 };

static THREAD_LOCAL const char *own_name;

int thread_start(pthread_t *thread, size_t stack, void *(*run)(void *), void *argument)
{
    /* A fault belongs to the thread that causes it, and would be fatal if it were blocked. */
    static const int faults[] = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
    sigset_t blocked;
    sigfillset(&blocked);
    for (size_t i = 0; i < LENGTH_OF(faults); i++)
        sigdelset(&blocked, faults[i]);

    pthread_attr_t attributes;
    int error = pthread_attr_init(&attributes);
    if (error)
        return error;
    size_t smallest = (size_t)PTHREAD_STACK_MIN;
    error = pthread_attr_setstacksize(&attributes, stack < smallest ? smallest : stack);
    if (!error) {
        sigset_t previous;
        pthread_sigmask(SIG_BLOCK, &blocked, &previous);
        error = pthread_create(thread, &attributes, run, argument);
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

void thread_set_name(const char *name)
{
    own_name = name;
    if (name) {
        char kernel_name[KERNEL_NAME_SIZE];
        shorten(name, kernel_name);
        pthread_setname_np(pthread_self(), kernel_name);
    }
}

const char *async_thread_name(void)
{
    static THREAD_LOCAL char kernel_name[KERNEL_NAME_SIZE];
    if (own_name)
        return own_name;
    pthread_getname_np(pthread_self(), kernel_name, sizeof kernel_name);
    return kernel_name;
}

void thread_fork(fork_stage stage)
{
    if (stage == FORK_CHILD && own_name) {
        sigset_t none;
        sigemptyset(&none);
        pthread_sigmask(SIG_SETMASK, &none, NULL);
    }
}
