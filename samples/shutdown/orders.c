#include "orders.h"

#include <asyncrt.h>
#include <hiredis/hiredis.h>
#include <pthread.h>
#include <stdio.h>

/* @executor("orders", core = 4, queue = 300, wait = true) */

static redisContext *redis;
static pthread_mutex_t redis_in_use = PTHREAD_MUTEX_INITIALIZER;

/* Shutdown runs this after the last call has ended, so none finds the connection closed. */
static void disconnect(void *context)
{
    (void)context;
    redisReply *reply = redisCommand(redis, "SCARD orders");
    printf("closing the connection: %lld orders are stored\n", reply ? reply->integer : -1);
    freeReplyObject(reply);
    redisFree(redis);
}

bool orders_connect(int port)
{
    redis = redisConnect("127.0.0.1", port);
    if (!redis || redis->err) {
        fprintf(stderr, "Redis: %s\n", redis ? redis->errstr : "out of memory");
        redisFree(redis);
        return false;
    }
    async_on_shutdown(disconnect, NULL);
    return true;
}

/* @async("orders") */
void record_order(int id, long ms)
{
    if (async_sleep(ms) != ASYNC_OK)
        return;
    pthread_mutex_lock(&redis_in_use);
    redisReply *reply = redisCommand(redis, "SADD orders %d", id);
    if (!reply || reply->type == REDIS_REPLY_ERROR)
        async_fail(redis->err, "Redis: %s", reply ? reply->str : redis->errstr);
    pthread_mutex_unlock(&redis_in_use);
    freeReplyObject(reply);
}
