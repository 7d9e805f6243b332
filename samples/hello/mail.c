/* mail.c: comments say which functions run on a pool. */
#include "mail.h"

#include <asyncrt.h>
#include <stdio.h>
#include <string.h>

/* @executor("mail", core = 1, queue = 100) */

/* @async("mail") */
void send_mail(const char *to)
{
    if (!strchr(to, '@')) {
        async_fail(550, "'%s' is not an address", to);
        return;
    }
    printf("[%s] sent mail to %s\n", async_thread_name(), to);
}

void send_mail_now(const char *to)
{
    /* A self-call bypasses the proxy. asyncgen warns of that, unless it is marked: */
    /* @direct */
    send_mail(to);
}

/* @async("mail") */
double postage(int grams)
{
    printf("[%s] weighed %d g\n", async_thread_name(), grams);
    return 0.85 + 0.01 * grams;
}
