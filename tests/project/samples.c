/* The samples that show executors at work. Servers listen on loopback, and end with their test. */
#include "support/servers.h"
#include "support/test.h"

#define SAMPLES "\"$BUILD_DIR\"/samples"

TEST(pools_shows_the_default_executor_and_each_policy)
{
    run_result result = run_ok(SAMPLES "/pools");
    ck_assert_str_eq(result.out, "default         general-1\n"
                                 "block           block-1 block-1 block-1\n"
                                 "abort           abort-1 rejected rejected\n"
                                 "caller_runs     caller_runs-1 pools pools\n"
                                 "discard         discard-1 rejected rejected\n"
                                 "discard_oldest  discard_oldest-1 rejected discard_oldest-1\n");
    ck_assert_str_eq(result.err, "");
}

HEAVY_TEST(web_runs_each_accepted_job_once_on_at_most_max_threads)
{
    write_file("count.lua", "local threads = {}\n"
                            "statuses = {}\n"
                            "function setup(thread) table.insert(threads, thread) end\n"
                            "function response(status) statuses[status] = true end\n"
                            "function done() for status in pairs(threads[1]:get('statuses')) do\n"
                            "print('status ' .. status) end end\n");
    run_ok(AWAIT SAMPLES
           "/web 0 >log & server=$!\n"
           "await grep http log && wrk -t1 -c200 -d3s -s count.lua $(head -1 log) >load\n"
           "cat /proc/$server/task/*/comm >threads; kill $server; wait $server");
    ck_assert_str_eq(run_ok("grep ^status load | sort").out, "status 202\nstatus 503\n");

    long accepted = number_from("awk '/^requests/ { print $4 }' log");
    ck_assert_int_gt(accepted, 24);
    ck_assert_int_eq(number_from("grep -c ^built log"), accepted);
    ck_assert_int_eq(number_from("awk '/^built/ { print $2 }' log | sort -u | wc -l"), accepted);
    ck_assert_int_eq(number_from("awk '/^requests/ { print $6 }' log"), 8);
    ck_assert_int_eq(number_from("grep -c ^reports- threads"), 8);
}

static const char *run_shutdown(const char *environment, int ms)
{
    return run_ok(AWAIT
                  "port=%d\n"
                  "redis-server --bind 127.0.0.1 --port $port --save '' >redis.log & server=$!\n"
                  "await redis-cli -p $port ping && %s " SAMPLES "/shutdown $port %d >log\n"
                  "status=$?; kill $server; wait $server; cat log; exit $status",
                  free_port(), environment, ms)
        .out;
}

HEAVY_TEST(shutdown_finishes_every_call_before_the_connection_closes)
{
    ck_assert_str_eq(run_shutdown("", 5),
                     "leaving main\nclosing the connection: 300 orders are stored\n");
}

HEAVY_TEST(shutdown_without_wait_reports_every_call)
{
    run_shutdown("ASYNC_ORDERS_WAIT=false", 3600000);
    ck_assert_int_eq(number_from("grep -E '^(interrupted|cancelled): record_order' log | "
                                 "cut -d= -f2 | sort -u | wc -l"),
                     300);
    ck_assert_str_eq(run_ok("tail -1 log").out, "closing the connection: 0 orders are stored\n");
}

TEST(events_says_that_the_second_was_rejected)
{
    ck_assert_str_eq(run_ok(SAMPLES "/events").out,
                     "logged order 1 from a@example.org\n"
                     "published order 1: ok\n"
                     "logged order 2 from a@example.org\n"
                     "published order 2: rejected\n"
                     "confirmed order 1 to a@example.org on mail-1\n");
}

TEST(scheduler_fans_out_both_jobs_and_stops_cleanly_on_sigterm)
{
    run_result result =
        run_ok(AWAIT "ASYNC_ARCHIVE_ALL_CRON='* * * * * *' " SAMPLES "/scheduler >log & daemon=$!\n"
                     "await grep archived log; kill $daemon; wait $daemon");
    ck_assert_str_eq(result.err, "");
    ck_assert_str_eq(run_ok("tail -1 log").out, "stopped\n");
    assert_contains(read_file("log"), "polled sensor 2 on sensors-");
    assert_contains(read_file("log"), "archived sensor 2 on sensors-");
    ck_assert_int_eq(number_from("grep -c sensor log") % 3, 0);
}

TEST(compensation_replays_the_rejected_event_and_the_dead_one_when_told)
{
    run_ok(AWAIT "export XDG_STATE_HOME=$PWD\n"
                 "FULL_MAILBOX=c " SAMPLES "/compensation a b c >log 2>errors &\n"
                 "await grep 'mailbox is full' errors; kill $!; wait\n"
                 "asyncctl -p compensation retry --state dead >>log\n" SAMPLES
                 "/compensation >>log & await grep 'order 3 to' log; kill $!; wait");
    ck_assert_str_eq(run_ok("grep -v logged log").out, "published order 1: ok\n"
                                                       "published order 2: ok\n"
                                                       "published order 3: ok\n"
                                                       "confirmed order 1 to a\n"
                                                       "confirmed order 2 to b, from the store\n"
                                                       "retried 1\n"
                                                       "confirmed order 3 to c, from the store\n");
}

HEAVY_TEST(web_serves_metrics_that_promtool_accepts)
{
    run_ok(
        AWAIT
        "ASYNC_TIMINGS=true " SAMPLES "/web 0 >log & server=$!\n"
        "has_run() { curl -s --noproxy '*' ${url}metrics | tee metrics | grep run_seconds_count; "
        "}\n"
        "await grep http log && url=$(head -1 log) && curl -s --noproxy '*' $url && await has_run\n"
        "kill $server; wait $server && promtool check metrics <metrics");
    assert_contains(read_file("metrics"), "async_submitted_total{executor=\"reports\"} 1\n");
}

TEST(an_unchanged_program_writes_a_trace)
{
    run_ok("ASYNC_TRACE=trace.json " SAMPLES "/hello");
    ck_assert_str_eq(run_ok("jq -r '(map(select(.name == \"thread_name\") | {(.tid | tostring): "
                            ".args.name}) | add) as $names"
                            " | map(select(.bind_id)) | group_by(.bind_id)[] | sort_by(.flow_in)"
                            " | \"\\($names[.[0].tid | tostring]) \\(.[1].name) \\($names[.[1].tid "
                            "| tostring])\"' trace.json")
                         .out,
                     "hello send_mail mail-1\nhello send_mail mail-1\nhello postage mail-1\n");
    assert_contains(run_ok("ASYNC_TRACE=no/file " SAMPLES "/pools").err, "cannot create the file");
    assert_contains(run_ok("ASYNC_TRACE=/dev/full " SAMPLES "/pools").err, "No space left");
}

HEAVY_TEST(gdb_can_call_the_dump)
{
    assert_contains(run_ok("gdb -nx -batch -iex 'set debuginfod enabled off' -ex 'break "
                           "async_promise_complete' -ex run "
                           "-ex 'call (void) async_dump(2)' " SAMPLES "/events")
                        .err,
                    "executor 'mail': threads 1, queued 0");
}

TEST(reminders_tests_days_of_retries_and_jobs_without_a_store)
{
    assert_contains(run_ok("ASYNC_STORE=sqlite:unused.db " SAMPLES "/reminders").out,
                    "100%: Checks: 4");
    ck_assert(!file_exists("unused.db"));
}

/* Each life ends at a moment of its own, after a seeded number of orders have been answered. */
TEST(orders_handles_every_committed_order_and_no_other_however_it_is_killed)
{
    run_ok(AWAIT "export ASYNC_STORE=sqlite:shop.db; mkfifo answers\n"
                 "for life in 1 2 3 4 5 6 7 8; do\n"
                 "  seq ${life}000 ${life}999 >wanted; " SAMPLES "/orders <wanted >answers & \n"
                 "  { head -n $((life * 37 %% 23 + 1)) >>log; kill -KILL $!; } <answers; wait $!\n"
                 "done\n" SAMPLES
                 "/orders </dev/null & is_drained() { [ \"$(asyncctl list --json)\" = '[]' ]; }\n"
                 "await is_drained; status=$?; kill -KILL $!; exit $status");
    const char *counts = run_ok("sqlite3 shop.db 'SELECT count(*) > 50, sum(id %% 7 = 0), 3 * "
                                "count(*) - (SELECT count(*) FROM handled),"
                                " sum((SELECT group_concat(step) FROM (SELECT step FROM handled "
                                "WHERE handled.id = orders.id ORDER BY rowid))"
                                " IS NOT '\\''charge,ship,confirm'\\'') FROM orders'")
                             .out;
    ck_assert_str_eq(counts, "1|0|0|0\n");
    run_ok(AWAIT "export ASYNC_STORE=sqlite:shop.db; echo '?1000' | " SAMPLES "/orders >answer &\n"
                 "await grep 'order 1000 has 2 steps done, and 0 to go' answer\n"
                 "status=$?; kill -KILL $!; exit $status");
}
