/* What the generator says about call policies and defaults. */
#include "generator/toolchain.h"

static const char types[] =
    "#include <stddef.h>\ntypedef struct { long id; char name[4]; double share; } order;\n";

static const struct {
    const char *comment, *parameters, *message;
} mistakes[] = {
    {"@async @serial(acount)", "int account", "no parameter 'acount'; did you mean 'account'"},
    {"@async @serial(1)", "int account", "as in @serial(account)"},
    {"@async @serial", "void", "write @limit(running = 1)"},
    {"@async @unique", "int user", "as in @unique(user)"},
    {"@async @unique(\"user\")", "int user", "as in @unique(user)"},
    {"@async @serial(o)", "order o", "write such as @serial(o.id)"},
    {"@async @serial(o.share)", "order o", "'o.share' is none"},
    {"@async @serial(o.nmae)", "order o", "'o' has no member 'nmae'; did you mean 'name'"},
    {"@async @copy(o) @serial(o)", "const order *o", "write such as @serial(o->id)"},
    {"@async @serial(&n)", "int n", "would differ for each copy"},
    {"@async @serial(n) @serial(m)", "int n, int m", "two @serial annotations that disagree"},
    {"@async @timeout(5)", "void", "with its unit"},
    {"@async @timeout(0s)", "void", "from 1ms"},
    {"@async @timeout 5s", "void", "go in parentheses"},
    {"@timeout(5s)", "void", "would do nothing: 'f' has no @async"},
    {"@async @priority(urgent)", "void", "write @priority(high) or @priority(low)"},
    {"@async @priority(high) @priority(low)", "void", "two @priority annotations"},
    {"@async @limit(running = 1, scope = store)", "void", "add @durable"},
    {"@durable @limit(running = 1, scope = all)", "void", "'process' or 'store'"},
    {"@durable @limit(scope = store)", "void", "needs 'running'"},
    {"@async @limit(3)", "void", "@limit(running = 3)"},
    {"@async @limit(running = 0)", "void", "from 1 to"},
    {"@async @limit(rate = 5)", "void", "@limit(rate = 10, per = 1s)"},
    {"@durable(was = \"f\")", "void", "the name that 'f' had before"},
    {"@async @share(p) @default(p = NULL)", "int *p", "are never stored"},
    {"@durable @default(n)", "int n", "is written as in"},
    {"@durable @default(n = \"1\")", "int n", "goes without quotes"},
    {"@durable @default(n = m)", "int n, int m", "must be a constant"},
    {"@durable @default(o.name = \"long\")", "order o", "too long"},
    {"@durable @default(o = 1)", "order o", "give each of its members one"},
    {"@scheduled(fixed_rate = 1s, missed = skip)", "void", "only a @durable job"},
    {"@durable @scheduled(fixed_rate = 1s, missed = never)", "void", "'run' or 'skip'"},
};

TEST_LOOP(a_wrong_policy_is_refused_with_what_to_write, COUNT_OF(mistakes))
{
    write_file("a.c", format_text("%s/* %s */\nvoid f(%s) {}\n", types, mistakes[_i].comment,
                                  mistakes[_i].parameters));
    assert_contains(assert_status(run("asyncgen a.c"), 1).err, mistakes[_i].message);
}

TEST(merged_calls_cannot_share_a_result_that_has_one_owner)
{
    write_file("a.c", "#include <stdlib.h>\n/* @async @unique(n) @drop(free) */\n"
                      "void *f(size_t n) { return malloc(n); }\n");
    assert_contains(assert_status(run("asyncgen a.c"), 1).err, "merged calls share one result");
}

TEST(the_compiler_refuses_a_computed_key_of_an_unfit_type)
{
    write_file("a.c", "/* @async @serial(n * 0.5) */\nvoid f(int n) { (void)n; }\n");
    assert_contains(assert_status(run("asyncgen cc $CC -c a.c"), 1).err,
                    "must be an integer, a string or a pointer");
}

TEST(other_tools_tags_with_these_names_are_left_alone)
{
    write_file("a.c", "/** @default 5 */\nint size;\n/**\n * @serial\n * @timeout 30\n * @unique\n "
                      "*/\nvoid f(void) {}\n"
                      "/**\n * g:\n * @limit: the most\n *\n * @async\n */\nvoid g(int limit) { "
                      "(void)limit; }\n");
    ck_assert_str_eq(run_ok("asyncgen a.c").err, "");
}

TEST(keys_and_defaults_compile_strictly_and_are_listed)
{
    write_file(
        "a.h",
        "/* @async @copy(text) @serial(ALIAS(first)) @unique(text + 1) */\nvoid f(int first, "
        "const char *text);\n");
    write_file(
        "a.c",
        format_text(
            "%s#define ALIAS(x) ((x) %% 4)\n#define EURO \"EUR\"\n#include \"a.h\"\n"
            "void f(int n, const char *name) { (void)n, (void)name; }\n"
            "/* @durable(was = \"old\") @unique(o.name) @limit(running = 2) @timeout(1m)\n"
            " * @default(o.name = \"a\\\"\", o.share = -0.5, name = EURO, on = 1) */\n"
            "static void g(order o, const char *name, _Bool on) { (void)o, (void)name, (void)on; "
            "}\n"
            "/* @async @unique */\nstatic void h(void) {}\n"
            "void use(void);\nvoid use(void) { async_release(g_async_with(&(async_options){.delay "
            "= 1, .timeout = 2}, (order){0}, 0, 0)); }\n",
            types));
    run_ok("sed -i '1i #include <asyncrt.h>' a.c");
    ck_assert_str_eq(run_ok("asyncgen cc $CC " STRICT " -c a.c").err, "");
    assert_contains(run_ok("asyncgen list a.c | tr -s ' '").out,
                    "f a.h:1 @serial key = ALIAS(n)\n");
    ck_assert_str_eq(
        run_ok("asyncgen list --json a.c | jq -c '.functions[] | select(.name == \"g\").policies'")
            .out,
        "{\"unique\":{\"key\":\"o.name\"},\"limit\":{\"running\":\"2\"},\"timeout\":{\"timeout\":"
        "\"1m\"}}\n");
}

TEST(a_local_that_is_lent_with_options_is_refused)
{
    write_file(
        "a.c",
        "#include <asyncrt.h>\n/* @async @share(p) */\nvoid fill(int *p) { *p = 1; }\n"
        "void lend(void) { int local; async_release(fill_async_with(&(async_options){.delay = 1}, "
        "&local)); }\n"
        "void fine(int *p) { async_release(fill_async_with(&(async_options){.delay = 1}, p)); }\n");
    ck_assert_str_eq(run("asyncgen a.c 2>&1 | grep -c error").out, "1\n");
}

/* ---- Lines in the store and in memory ---- */

#define STORED_SAVE "/* @durable @serial(id) %s */\nvoid save(long id) { (void)id; }\n"
#define PLAIN_SHOW "/* @serial(id) %s */\nvoid show(long id) { (void)id; }\n"

static const struct {
    const char *executors, *save, *show;
    bool is_warned;
} neighbours[] = {
    {"", "", "@async", true},
    {"", "@async(\"a\")", "@async(\"a\")", true},
    {"@executor(\"a\", primary)", "", "@async(\"a\")", true},
    {"@executor(\"a\", reject = persist)", "@async(\"a\")", "@async(\"a\")", true},
    {"@executor(\"a\")", "", "@async(\"a\")", false}, /* another source may have the default */
    {"", "@async(\"a\")", "@async(\"b\")", false},
    {"", "", "@durable", false},
};

TEST_LOOP(a_stored_and_a_plain_serial_function_on_one_executor_are_warned_of, COUNT_OF(neighbours))
{
    write_file("a.c", format_text("/* %s */\n\n" STORED_SAVE PLAIN_SHOW, neighbours[_i].executors,
                                  neighbours[_i].save, neighbours[_i].show));
    const char *said = run_ok("asyncgen a.c").err;
    if (neighbours[_i].is_warned) {
        assert_contains(said, "a.c:5:4: warning: 'show' and 'save' are on one executor, but cannot "
                              "share a @serial line");
        assert_contains(said, "make 'show' @durable too");
    } else {
        ck_assert_str_eq(said, "");
    }
}

TEST(check_finds_a_stored_and_a_plain_serial_function_in_two_files)
{
    write_file("a.c", format_text("/* @executor(\"only\") */\n\n" STORED_SAVE, ""));
    write_file("b.c", format_text(PLAIN_SHOW, "@async(\"only\")"));
    run_ok("asyncgen -Werror -o gen a.c && asyncgen -Werror -o gen b.c");
    ck_assert_str_eq(run_ok("asyncgen check a.c b.c 2>&1 | grep -c \"'show' and 'save'\"").out,
                     "1\n");
}
