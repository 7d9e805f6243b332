// oneTBB's task_arena::enqueue(), whose queue has no bound and only a rough order.
// Results come back by std::promise. Calls that make calls use task_group.
#include "bench/kernels.h"
#include "bench/peer.h"

#include <array>
#include <cstring>
#include <future>
#include <tbb/global_control.h>
#include <tbb/parallel_for.h>
#include <tbb/parallel_reduce.h>
#include <tbb/task_arena.h>
#include <tbb/task_group.h>

namespace
{
tbb::task_arena *arena;
tbb::task_arena *team; // of as many threads, one of which is the caller's

struct plain_call {
    task body;
    int number;
    std::array<char, TEXT_SIZE> text;

    plain_call(task to_run, int given, const char *original) : body(to_run), number(given)
    {
        std::memcpy(text.data(), original, TEXT_SIZE);
    }
    int operator()() const
    {
        return body(number, text.data());
    }
};

struct awaited_call {
    plain_call call;
    mutable std::promise<int> result;

    void operator()() const
    {
        result.set_value(call());
    }
};
} // namespace

void peer_start(int workers)
{
    static tbb::global_control threads(tbb::global_control::max_allowed_parallelism, workers + 1);
    arena = new tbb::task_arena(workers, 0);
    arena->initialize();
    team = new tbb::task_arena(workers);
}

void peer_post(task body, int number, const char *text)
{
    arena->enqueue([call = plain_call(body, number, text)] { call(); });
}

void peer_flush()
{
}

void *peer_call(task body, int number, const char *text)
{
    awaited_call call{{body, number, text}, {}};
    auto *future = new std::future<int>(call.result.get_future());
    arena->enqueue(std::move(call));
    return future;
}

int peer_get(void *handle)
{
    std::unique_ptr<std::future<int>> future(static_cast<std::future<int> *>(handle));
    return future->get();
}

// ---- Calls that make calls ----

namespace
{
long fibonacci(int n)
{
    if (n < 2)
        return n;
    long first = 0;
    tbb::task_group call;
    call.run([&] { first = fibonacci(n - 1); });
    long second = fibonacci(n - 2);
    call.wait();
    return first + second;
}

long queens(board so_far)
{
    unsigned squares = free_squares(so_far);
    long solutions = so_far.columns == ALL_COLUMNS, counts[QUEENS];
    if (!squares)
        return solutions;
    int calls = 0;
    tbb::task_group row;
    for (; squares; squares &= squares - 1)
        row.run([=, count = &counts[calls++]] { *count = queens(place_queen(so_far, squares)); });
    row.wait();
    while (calls > 0)
        solutions += counts[--calls];
    return solutions;
}

void sort(int *keys, long count)
{
    if (count < LEAST_PART)
        return sort_serially(keys, count);
    long left = partition(keys, count);
    tbb::task_group call;
    call.run([=] { sort(keys, left); });
    sort(keys + left, count - left);
    call.wait();
}

void sort_detached(tbb::task_group &all, int *keys, long count)
{
    for (long left; count >= LEAST_PART; keys += left, count -= left) {
        left = partition(keys, count);
        all.run([&all, keys, left] { sort_detached(all, keys, left); });
    }
    sort_serially(keys, count);
}

void branch(tbb::task_group &all, int depth)
{
    visit();
    for (int i = 0; i < BRANCHES && depth > 0; i++)
        all.run([&all, depth] { branch(all, depth - 1); });
}

template <typename Root> void run_all(Root root)
{
    team->execute([&] {
        tbb::task_group all;
        all.run_and_wait([&] { root(all); });
    });
}
} // namespace

long peer_fibonacci(int n)
{
    return team->execute([=] { return fibonacci(n); });
}

void peer_sort(int *keys, long count)
{
    team->execute([=] { sort(keys, count); });
}

void peer_sort_detached(int *keys, long count)
{
    run_all([=](tbb::task_group &all) { sort_detached(all, keys, count); });
}

void peer_tree(int depth)
{
    run_all([=](tbb::task_group &all) { branch(all, depth); });
}

long peer_queens()
{
    return team->execute([] { return queens(board{}); });
}

// ---- Loops ----

using range = tbb::blocked_range<long>;

void peer_scale(float *out, const float *in, long count)
{
    team->execute([=] {
        tbb::parallel_for(range(0, count), [=](range part) {
            for (long i = part.begin(); i < part.end(); i++)
                scale_one(out, in, i);
        });
    });
}

double peer_sum(const float *in, long count)
{
    auto add_part = [=](range part, double sum) {
        for (long i = part.begin(); i < part.end(); i++)
            sum += in[i];
        return sum;
    };
    return team->execute(
        [=] { return tbb::parallel_reduce(range(0, count), 0.0, add_part, std::plus<>()); });
}

void peer_each(void (*body)(long index), long count)
{
    team->execute([=] { tbb::parallel_for(0L, count, body); });
}
