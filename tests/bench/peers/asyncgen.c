/* Generated proxies, on default settings but for the number of workers. */
#include "asyncgen.async.h"
#include "bench/kernels.h"
#include "bench/peer.h"

/* @executor("pool") */

static int pool_size;

/* @configure("pool") */
static void set_size(async_executor_config *config)
{
    config->core = pool_size;
}

void peer_start(int workers)
{
    pool_size = workers;
}

/* @async("pool") */
void peer_post(task body, int number, const char *text)
{
    body(number, text);
}

void peer_flush(void)
{
}

/* @async("pool") */
static int compute(task body, int number, const char *text)
{
    return body(number, text);
}

void *peer_call(task body, int number, const char *text)
{
    return compute_async(body, number, text);
}

int peer_get(void *handle)
{
    int result = 0;
    compute_await(handle, &result);
    async_release(handle);
    return result;
}

/* ---- Calls that make calls ---- */

/* @async("pool") @share(result) */
static void fibonacci(int n, long *result)
{
    if (n < 2) {
        *result = n;
        return;
    }
    long first = 0, second;
    async_group *call = async_group_begin(NULL);
    async_group_add(call, fibonacci_async(n - 1, &first));
    /* @direct */ fibonacci(n - 2, &second);
    async_group_end(call);
    *result = first + second;
}

static void wait_for(async_future *call)
{
    async_wait(call);
    async_release(call);
}

long peer_fibonacci(int n)
{
    long result = 0;
    wait_for(fibonacci_async(n, &result));
    return result;
}

/* @async("pool") @share(solutions) */
static void queens(board so_far, long *solutions)
{
    unsigned squares = free_squares(so_far);
    *solutions = so_far.columns == ALL_COLUMNS;
    if (!squares)
        return;
    long counts[QUEENS];
    int calls = 0;
    async_group *row = async_group_begin(NULL);
    for (; squares; squares &= squares - 1)
        async_group_add(row, queens_async(place_queen(so_far, squares), &counts[calls++]));
    async_group_end(row);
    while (calls > 0)
        *solutions += counts[--calls];
}

long peer_queens(void)
{
    long solutions = 0;
    wait_for(queens_async((board){0}, &solutions));
    return solutions;
}

/* @async("pool") @share(keys) */
static void sort(int *keys, long count)
{
    if (count < LEAST_PART) {
        sort_serially(keys, count);
        return;
    }
    long left = partition(keys, count);
    async_group *call = async_group_begin(NULL);
    async_group_add(call, sort_async(keys, left));
    /* @direct */ sort(keys + left, count - left);
    async_group_end(call);
}

void peer_sort(int *keys, long count)
{
    wait_for(sort_async(keys, count));
}

/* @async("pool") @share(keys) */
static void sort_detached(int *keys, long count)
{
    for (long left; count >= LEAST_PART; keys += left, count -= left) {
        left = partition(keys, count);
        ASYNC_PROXY(sort_detached)(keys, left);
    }
    sort_serially(keys, count);
}

void peer_sort_detached(int *keys, long count)
{
    ASYNC_PROXY(sort_detached)(keys, count);
    async_executor_drain(NULL, ASYNC_FOREVER);
}

/* @async("pool") */
static void branch(int depth)
{
    visit();
    for (int i = 0; i < BRANCHES && depth > 0; i++)
        ASYNC_PROXY(branch)(depth - 1);
}

void peer_tree(int depth)
{
    ASYNC_PROXY(branch)(depth);
    async_executor_drain(NULL, ASYNC_FOREVER);
}

/* ---- Loops ---- */

/* @parallel(i, executor = "pool") */
static void scale(float *out, const float *in, long i)
{
    scale_one(out, in, i);
}

void peer_scale(float *out, const float *in, long count)
{
    scale_for(out, in, 0, count);
}

static double add(double left, double right)
{
    return left + right;
}

/* @parallel(i, executor = "pool", reduce = add) */
static double term(const float *in, long i)
{
    return in[i];
}

double peer_sum(const float *in, long count)
{
    double sum = 0;
    term_for(in, 0, count, &sum);
    return sum;
}

/* @parallel(i, executor = "pool") */
static void call_body(void (*body)(long index), long i)
{
    body(i);
}

void peer_each(void (*body)(long index), long count)
{
    call_body_for(body, 0, count);
}
