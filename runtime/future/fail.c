/* A body's failure: C's `throw` and `catch`. */
#include "future/describe.h"
#include "future/report.h"

ASYNC_PRINTF(3, 0)
static void fail(int code, bool is_permanent, const char *format, va_list arguments)
{
    scope *running = current_scope;
    if (running && running->failure)
        return;

    async_error error = {.status = ASYNC_FAILED, .code = code};
    argument_text described;
    if (running && running->call) {
        error.function = running->call->function->name;
        error.arguments = describe_arguments(running->call, &described);
        error.executor = running->executor;
    }
    failure *raised = failure_format(error, format, arguments);
    if (is_permanent && raised != failure_plain(ASYNC_FAILED))
        raised->is_permanent = true;
    if (running)
        running->failure = raised;
    else
        report_failure(raised);
}

void async_fail(int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fail(code, false, format, arguments);
    va_end(arguments);
}

void async_fail_permanently(int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fail(code, true, format, arguments);
    va_end(arguments);
}

const async_error *async_catch(void)
{
    scope *running = current_scope;
    if (!running || !running->failure)
        return NULL;
    failure_release(running->caught);
    running->caught = running->failure;
    running->failure = NULL;
    return &running->caught->error;
}
