/* OpenMP, LLVM's or GCC's. Only a member of a team can make tasks, and it runs them itself when it
 * has queued 256 or waits, so this is not a pool in the others' sense. */
#include "bench/kernels.h"
#include "bench/peer.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    char bytes[TEXT_SIZE];
} text_copy;

static int team_size;

void peer_start(int workers)
{
    team_size = workers;
}

void peer_enter(void (*workload)(void))
{
#pragma omp parallel num_threads(team_size + 1)
#pragma omp single
    workload();
}

void peer_post(task body, int number, const char *text)
{
    text_copy copy;
    memcpy(copy.bytes, text, TEXT_SIZE);
#pragma omp task firstprivate(body, number, copy)
    body(number, copy.bytes);
}

void peer_flush(void)
{
}

void *peer_call(task body, int number, const char *text)
{
    text_copy copy;
    memcpy(copy.bytes, text, TEXT_SIZE);
    int *result = malloc(sizeof *result);
#pragma omp task firstprivate(body, number, copy, result)
    *result = body(number, copy.bytes);
    return result;
}

int peer_get(void *handle)
{
#pragma omp taskwait
    int result = *(int *)handle;
    free(handle);
    return result;
}

/* ---- Calls that make calls. The caller is one of the workers. ---- */

static long fibonacci(int n)
{
    if (n < 2)
        return n;
    long first;
#pragma omp task shared(first)
    first = fibonacci(n - 1);
    long second = fibonacci(n - 2);
#pragma omp taskwait
    return first + second;
}

long peer_fibonacci(int n)
{
    long result;
#pragma omp parallel num_threads(team_size)
#pragma omp single
    result = fibonacci(n);
    return result;
}

static long queens(board so_far)
{
    unsigned squares = free_squares(so_far);
    long solutions = so_far.columns == ALL_COLUMNS, counts[QUEENS];
    if (!squares)
        return solutions;
    int calls = 0;
    for (; squares; squares &= squares - 1) {
        long *count = &counts[calls++];
#pragma omp task
        *count = queens(place_queen(so_far, squares));
    }
#pragma omp taskwait
    while (calls > 0)
        solutions += counts[--calls];
    return solutions;
}

long peer_queens(void)
{
    long solutions;
#pragma omp parallel num_threads(team_size)
#pragma omp single
    solutions = queens((board){0});
    return solutions;
}

static void sort(int *keys, long count)
{
    if (count < LEAST_PART) {
        sort_serially(keys, count);
        return;
    }
    long left = partition(keys, count);
#pragma omp task
    sort(keys, left);
    sort(keys + left, count - left);
#pragma omp taskwait
}

void peer_sort(int *keys, long count)
{
#pragma omp parallel num_threads(team_size)
#pragma omp single
    sort(keys, count);
}

static void sort_detached(int *keys, long count)
{
    for (long left; count >= LEAST_PART; keys += left, count -= left) {
        left = partition(keys, count);
#pragma omp task
        sort_detached(keys, left);
    }
    sort_serially(keys, count);
}

void peer_sort_detached(int *keys, long count)
{
#pragma omp parallel num_threads(team_size)
#pragma omp single
    sort_detached(keys, count);
}

static void branch(int depth)
{
    visit();
    for (int i = 0; i < BRANCHES && depth > 0; i++) {
#pragma omp task
        branch(depth - 1);
    }
}

void peer_tree(int depth)
{
#pragma omp parallel num_threads(team_size)
#pragma omp single
    branch(depth);
}

/* ---- Loops, each with the schedule that suits it ---- */

void peer_scale(float *out, const float *in, long count)
{
#pragma omp parallel for num_threads(team_size)
    for (long i = 0; i < count; i++)
        scale_one(out, in, i);
}

double peer_sum(const float *in, long count)
{
    double sum = 0;
#pragma omp parallel for num_threads(team_size) reduction(+ : sum)
    for (long i = 0; i < count; i++)
        sum += in[i];
    return sum;
}

void peer_each(void (*body)(long index), long count)
{
#pragma omp parallel for num_threads(team_size) schedule(dynamic)
    for (long i = 0; i < count; i++)
        body(i);
}
