#include "bench/stored_calls.h"

#include <unistd.h>

/* @executor("orders", core = 2) */

sem_t orders_handled;

/* @durable */
void handle_order(int id, const char *customer)
{
    (void)id, (void)customer;
    sem_post(&orders_handled);
}

/* @durable @serial(account) */
void handle_in_order(int account)
{
    if (account == 0)
        pause();
    sem_post(&orders_handled);
}

/* @durable @priority(low) */
void tidy(void)
{
    usleep(1000);
}
