// oneTBB's task_arena::enqueue(), whose queue has no bound and only a rough order.
// Results come back by std::promise.
#include "bench/peer.h"

#include <array>
#include <cstring>
#include <future>
#include <tbb/global_control.h>
#include <tbb/task_arena.h>

namespace
{
tbb::task_arena *arena;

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
