/* libclang sets no limit to the nesting of expressions and types, and recurses through them, as we
 * do. So the limit is the stack, and reaching it is an error in the source, not a crash. */
#include "scan/scanner.h"

#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { HANDLER_STACK = 256 << 10, LARGEST_FRAME = 1 << 20 };

static struct {
    uintptr_t top;
    rlim_t size;
    const char *message;
    struct sigaction libclangs;
} stack;

static void on_fault(int number, siginfo_t *fault, void *context)
{
    (void)context;
    uintptr_t address = (uintptr_t)fault->si_addr;
    if (address < stack.top && stack.top - address < stack.size + LARGEST_FRAME) {
        ssize_t ignored = write(STDERR_FILENO, stack.message, strlen(stack.message));
        (void)ignored;
        _exit(1);
    }
    sigaction(number, &stack.libclangs, NULL); /* the fault comes again */
}

void guard_stack(const source_unit *unit)
{
    static char handler_stack[HANDLER_STACK];
    stack.message = arena_printf(unit->memory,
                                 "%s: error: an expression or a type is nested too deeply for the "
                                 "stack; split it, or raise 'ulimit -s'\n",
                                 unit->path);
    struct rlimit limit;
    if (stack.top != 0 || getrlimit(RLIMIT_STACK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return;
    stack.top = (uintptr_t)__builtin_frame_address(0);
    stack.size = limit.rlim_cur;
    g_setenv("LIBCLANG_NOTHREADS", "1", TRUE); /* else it parses on a stack of its own */
    sigaltstack(&(stack_t){.ss_sp = handler_stack, .ss_size = sizeof handler_stack}, NULL);
    sigaction(SIGSEGV,
              &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK},
              &stack.libclangs);
}
