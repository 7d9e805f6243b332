/* Which calls asyncgen finds that their caller is sure to wait for. */
#include "generator/toolchain.h"

#define CALL "async_future *c = f_async(n); "

static const struct {
    const char *code;
    bool is_awaited;
} bodies[] = {
    {CALL "async_wait(c); async_release(c);", true},
    {CALL "int r; if (f_await(c, &r) != ASYNC_OK) return; async_release(c);", true},
    {CALL "int r; (void)async_get(c, &r);", true},
    {CALL "for (;;) { if (n) break; continue; } async_status s = async_wait(c); (void)s;", true},
    {"async_future *a = f_async(1), *b = f_async(2); async_wait(b); async_wait(a);", true},
    {"while (n--) { " CALL "async_wait(c); }", true},

    {CALL "async_release(c);", false},
    {CALL "async_wait_for(c, 10);", false},
    {CALL "int r; f_await_for(c, &r, 10);", false},
    {CALL "if (n) async_wait(c);", false},
    {CALL "(void)(n && async_wait(c));", false},
    {CALL "if (n) return; async_wait(c);", false},
    {CALL "if (n) goto out; async_wait(c); out:;", false},
    {"while (n--) { " CALL "if (n) continue; async_wait(c); }", false},
    {"while (n--) { " CALL "switch (n) { case 1: continue; } async_wait(c); }", false},
    {CALL "async_set_deadline(c, 5); async_wait(c);", false},
    {CALL "async_wait_for(c, 2147483647);", false},
    {CALL "int r; f_await(c, ({ if (n) return; &r; }));", false},
    {CALL "__asm__ goto(\"\" :::: out); async_wait(c); out:;", false},
    {CALL "int a[(async_set_deadline(c, 5), n)]; async_wait(c);", false},
    {CALL "(void)__builtin_constant_p(async_wait(c));", false},
    {CALL "extern void pthread_exit(void *); if (n) pthread_exit(0); async_wait(c);", false},
    {CALL "c = kept; async_wait(c);", false},
    {"async_future *c = f_async(n), **p = &c; *p = kept; async_wait(c);", false},
    {CALL "async_wait(c); kept = f_async(n);", false},
    {"kept = f_async(n); async_wait(kept);", false},
};

TEST_LOOP(a_call_counts_as_awaited_only_beyond_doubt, COUNT_OF(bodies))
{
    write_file("a.c",
               format_text("#include \"a.async.h\"\n#include <asyncrt.h>\nasync_future *kept;\n"
                           "/* @async */\nint f(int n) { return n; }\nvoid g(int n) { %s }\n",
                           bodies[_i].code));
    run_ok("asyncgen a.c");
    ck_assert_int_eq(run("grep -q ABI_AWAITED a.async.c").status == 0, bodies[_i].is_awaited);
}
