/* What a stored call means to another release, and to the program that made it. */
#include "store/stores.h"

#include <stdlib.h>
#include <string.h>

static void build(const char *sources)
{
    run_ok("asyncgen -o gen %s && $CC $RUNTIME_CFLAGS -Igen $(find gen -name '*.c') "
           "\"$BUILD_DIR\"/obj/asyncrt-*.o $RUNTIME_LIBS $(pkg-config --libs sqlite3 libpq) -o app",
           sources);
}

/* With an argument, the program stores `calls`. Without, it runs `count` calls. */
static void build_release(const char *types, const char *function, const char *calls, int count)
{
    write_file(
        "app.c",
        format_text(
            "#include <asyncrt.h>\n#include <semaphore.h>\n#include <stdio.h>\n"
            "static sem_t ran;\n%s\n/* @executor(\"one\", core = 1) */\n\n/* @durable */\n%s\n"
            "static void told(const async_error *error, void *context)\n"
            "{ puts(error->message); sem_post(context); }\n"
            "int main(int count, char **words)\n{\n"
            "    sem_init(&ran, 0, 0);\n    async_set_error_handler(told, &ran);\n"
            "    if (count > 1 && words) { %s; return 0; }\n"
            "    async_start();\n    for (int i = 0; i < %d; i++) sem_wait(&ran);\n}\n",
            types, function, calls, count));
    build("app.c");
}

#define PUT "ASYNC_STORE_CONSUME=false ./app put"
#define SETTLE                                                                                     \
    "static void settle(enum kind kind) { puts(kind == REFUND ? \"refund\" : \"other\"); "         \
    "sem_post(&ran); }"

STORE_TEST(enums_keep_their_meaning_when_they_are_renumbered)
{
    const char *function =
        "static void take(struct order o) { printf(\"%d %d %d %d\\n\", o.kinds[0] == REFUND,"
        " o.kinds[1] == CHARGE, o.flags == (GIFT | LATE), o.odd); sem_post(&ran); }";
    const char *order = "struct order { enum kind kinds[2]; flags flags, odd; };";
    const char *call =
        "async_release(take_async((struct order){{REFUND, CHARGE}, GIFT | LATE, 65}))";
    build_release(format_text("enum kind { CHARGE, REFUND, BACK = REFUND }; typedef enum { GIFT = "
                              "1, LATE = 4 } flags; %s",
                              order),
                  function, call, 1);
    run_ok(PUT);
    ck_assert_str_eq(run_sql("SELECT arguments FROM async_calls"),
                     "{\"o\": {\"kinds\": [\"REFUND=BACK\", \"CHARGE\"], \"flags\": \"GIFT|LATE\", "
                     "\"odd\": 65}}\n");
    build_release(
        format_text(
            "enum kind { REFUND = -3, CHARGE }; typedef enum { LATE = 2, GIFT = 8 } flags; %s",
            order),
        function, call, 1);
    ck_assert_str_eq(run_ok("./app").out, "1 1 1 65\n");
}

STORE_TEST(a_call_with_an_unknown_enumerator_is_kept)
{
    build_release("enum kind { VOUCHER, REFUND };", SETTLE, "async_release(settle_async(VOUCHER))",
                  1);
    run_ok(PUT);
    build_release("enum kind { REFUND };", SETTLE, "", 1);
    assert_contains(run_ok("./app").out, "an enumerator that this one cannot hold");
    ck_assert_str_eq(run_sql("SELECT state, attempts FROM async_calls"), "pending|0\n");
}

static const struct {
    const char *before, *call, *after, *printed;
} changes[] = {
    {"static void f(int a, const char *b)", "f_async(-7, \"x\")",
     "static void f(const char *b, long a) { printf(\"%s %ld\\n\", b, a);", "x -7\n"},
    {"static void f(float a, short b, _Bool c)", "f_async(0.5F, 3, 1)",
     "static void f(double a, double b, int c) { printf(\"%g %g %d\\n\", a, b, c);", "0.5 3 1\n"},
    {"static void old(long a)", "old_async(5)",
     "/* @durable(was = \"old\") @default(b = \"EUR\", c = NULL) */ static void f(char a, const "
     "char *b, const char *c) {"
     " printf(\"%d %s %d\\n\", a, b, !c);",
     "5 EUR 1\n"},
    {"static void f(struct narrow a)", "f_async((struct narrow){2})",
     "/* @default(a.y = 4, b.x = 5, b.y = 6) */ static void f(struct wide a, struct wide b) {"
     " printf(\"%ld %d %ld %d\\n\", a.x, a.y, b.x, b.y);",
     "2 4 5 6\n"},
    {"static void f(int a)", "f_async(1)", "static void f(int a, int b) { (void)a, (void)b;",
     "have changed"},
    {"static void f(int a, int b)", "f_async(1, 2)", "static void f(int a) { (void)a;",
     "have changed"},
    {"static void f(int a)", "f_async(1)", "static void f(const char *a) { (void)a;",
     "have changed"},
    {"static void f(long a)", "f_async(-1)", "static void f(unsigned long a) { (void)a;",
     "cannot hold"},
    {"static void f(int a)", "f_async(16777217)", "static void f(float a) { (void)a;",
     "cannot hold"},
    {"static void f(double a)", "f_async(1.5)", "static void f(int a) { (void)a;", "cannot hold"},
};

static void check_change(int number)
{
    const char *types = "struct narrow { int x; }; struct wide { int y; long x; };";
    build_release(types, format_text("%s {}", changes[number].before),
                  format_text("async_release(%s)", changes[number].call), 1);
    run_ok(PUT);
    build_release(types, format_text("%s sem_post(&ran); }", changes[number].after), "", 1);
    assert_contains(run_ok("./app").out, changes[number].printed);
    ck_assert_str_eq(run_sql("SELECT state, attempts FROM async_calls; DELETE FROM async_calls"),
                     strchr(changes[number].printed, '\n') ? "" : "pending|0\n");
}

TEST_LOOP(a_call_runs_in_any_release_that_can_hold_its_values_in_sqlite, COUNT_OF(changes))
{
    use_sqlite();
    check_change(_i);
}

HEAVY_TEST(a_call_runs_in_any_release_that_can_hold_its_values_in_postgres)
{
    use_postgres();
    for (int i = 0; i < COUNT_OF(changes); i++)
        check_change(i);
}

STORE_TEST(an_old_release_passes_over_what_only_the_new_one_can_hold)
{
    const char *calls = "async_release(f_async(1L << 40)); async_release(f_async(2))";
    build_release("", "static void f(long a) { printf(\"new %ld\\n\", a); sem_post(&ran); }", calls,
                  1);
    run_ok(PUT " && mv app new");
    build_release("", "static void f(int a) { printf(\"old %d\\n\", a); sem_post(&ran); }", "", 2);
    assert_contains(run_ok("./app").out, "old 2\n");
    ck_assert_str_eq(run_ok("./new").out, "new 1099511627776\n");
}

TEST(an_enum_that_is_stored_as_bytes_does_not_run_renumbered)
{
    use_sqlite();
    const char *function =
        "static void take(union value v) { printf(\"%d\\n\", v.kind); sem_post(&ran); }";
    const char *call = "async_release(take_async((union value){REFUND}))";
    build_release("union value { enum { CHARGE, REFUND } kind; int n; };", function, call, 1);
    run_ok(PUT);
    build_release("union value { enum { REFUND, CHARGE } kind; int n; };", function, call, 1);
    assert_contains(run_ok("./app").out, "its parameters have changed");
}

static void load_version_1(void)
{
    run_sql(read_file(format_text("%s/tests/store/fixtures/%s-1.sql", source_dir,
                                  is_postgres() ? "postgres" : "sqlite")));
}

/* The signature is the one that version 1 gave this function. */
STORE_TEST(an_enum_from_version_1_runs_by_its_number)
{
    load_version_1();
    run_sql("DELETE FROM async_calls WHERE id < 3;"
            "UPDATE async_calls SET function = 'app.c:settle', signature = 'abc443a16add1562', "
            "arguments "
            "= '{\"kind\": 1}'");
    build_release("enum kind { CHARGE, REFUND };", SETTLE, "", 1);
    ck_assert_str_eq(run_ok("./app").out, "refund\n");
}

STORE_TEST(several_processes_migrate_at_once_and_lose_nothing)
{
    load_version_1();
    run_sql("UPDATE async_calls SET state = 'running' WHERE id = 3");
    ck_assert(set_store_clock(1000000000));
    for (int i = 0; i < 4; i++)
        start_shop("shop", format_text("start note:1%d:1%d until", i, i + 1));
    await_lines("ran", 5);
    await_rows("SELECT function, state, attempts FROM async_calls", "charge|dead|3\n");
    ck_assert_str_eq(run_ok("touch stop; sort -n ran | xargs").out, "7 10 11 12 13\n");
    ck_assert_str_eq(read_file("shop.log"), "exact\n");
    ck_assert_str_eq(run_sql("SELECT * FROM async_schema"), "3\n");
}

STORE_TEST(a_migration_that_fails_changes_nothing)
{
    load_version_1();
    run_sql("CREATE TABLE async_consumers (in_the_way integer)"); /* of its last step */
    assert_contains(run_ok("shop note:0:1").err, "async_consumers");
    ck_assert_str_eq(run_sql("SELECT * FROM async_schema; DROP TABLE async_consumers"), "1\n");
    ck_assert_str_eq(run_ok("shop start await:2").out, "exact\n");
}

STORE_TEST(asyncctl_leaves_an_older_store_as_it_is)
{
    load_version_1();
    assert_contains(assert_status(run("asyncctl retry --state dead"), 1).err, "migrates it");
    ck_assert_str_eq(run_sql("SELECT * FROM async_schema"), "1\n");
}

TEST(two_functions_with_one_stored_name_fail_the_start)
{
    use_sqlite();
    run_ok("mkdir mail billing");
    const char *job =
        "/* @durable @scheduled(cron = \"0 0 0 1 1 *\") */\nstatic void clean_up(void) {}\n";
    write_file("mail/jobs.c", job);
    write_file("billing/jobs.c", job);
    write_file("main.c",
               "#include <asyncrt.h>\nint main(void) { return async_start() == ASYNC_INVALID; }\n");
    build("mail/jobs.c billing/jobs.c main.c");
    assert_contains(assert_status(run("./app"), 1).err, "'jobs.c:clean_up'");
}

TEST(what_follows_a_stored_call_does_not_take_it_for_having_run)
{
    use_sqlite();
    build_release(
        "static async_future *next(async_future *f, void *c) { puts(\"ran\"); return f == c ? f : "
        "0; }",
        "static void note(void) {}",
        "async_future *f = note_async(); puts(async_status_name(async_set_deadline(f, 10)));"
        "async_release(async_then(f, next, 0)); async_release(async_all(&f, 1)); async_release(f)",
        0);
    ck_assert_str_eq(run_ok(PUT).out, "stored\nit was stored, so nothing here can follow its run\n"
                                      "it was stored, so nothing here can follow its run\n");
}

TEST(a_program_that_stores_calls_and_never_starts_is_told)
{
    use_sqlite();
    assert_contains(run_ok("shop note:0:1").err, "async_start() was not called");
    ck_assert_str_eq(run_ok("ASYNC_STORE_CONSUME=false shop note:0:1").err, "");
}
