/* Each layer includes only its own folder and lower layers, no modules use each other in a circle,
 * and the libraries show only the API. */
#include "support/test.h"

#include <asyncrt_abi.h>
#include <stdio.h>
#include <string.h>

static const struct layer {
    const char *folder;
    int height; /* layers of one height do not know each other */
} layers[] = {
    {"asyncgen/base/", 1},   {"asyncgen/model/", 2},   {"asyncgen/annotation/", 3},
    {"asyncgen/scan/", 3},   {"asyncgen/flow/", 3},    {"asyncgen/emit/", 3},
    {"asyncgen/check/", 4},  {"asyncgen/cli/", 5},     {"asyncgen/launcher/", 5},
    {"runtime/include/", 0}, {"runtime/os/", 1},       {"runtime/base/", 2},
    {"runtime/config/", 3},  {"runtime/future/", 3},   {"runtime/executor/", 4},
    {"runtime/call/", 5},    {"runtime/schedule/", 7}, {"runtime/event/", 6},
    {"runtime/store/", 6},   {"runtime/observe/", 8},  {"runtime/lifecycle/", 9},
};

/* All that the generator may take from the runtime, besides its public headers. */
static const char *const shared_parsers[] = {"runtime/config/settings.h",
                                             "runtime/config/numbers.h", "runtime/config/cron.h"};

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static const struct layer *layer_of(const char *path)
{
    for (int i = 0; i < COUNT_OF(layers); i++) {
        if (starts_with(path, layers[i].folder))
            return &layers[i];
    }
    return NULL;
}

static bool is_shared_parser(const char *header)
{
    for (int i = 0; i < COUNT_OF(shared_parsers); i++) {
        if (strcmp(header, shared_parsers[i]) == 0)
            return true;
    }
    return false;
}

static bool may_include(const char *file, char quote, const char *header)
{
    const struct layer *user = layer_of(file);
    if (!user || strstr(header, ".."))
        return false;
    if (starts_with(header, "clang-c/"))
        return starts_with(file, "asyncgen/scan/");
    if (starts_with(header, "runtime/"))
        return starts_with(file, "asyncgen/") && is_shared_parser(header);

    int program_length = (int)strcspn(file, "/");
    const struct layer *used = layer_of(format_text("%.*s/%s", program_length, file, header));
    if (used)
        return used == user || used->height < user->height;
    return quote == '<' || starts_with(header, "asyncrt");
}

TEST(every_include_follows_the_layers)
{
    char *includes = format_text("%s", run_ok("cd \"$SOURCE_DIR\" && grep -r --include='*.[ch]' "
                                              "'^ *# *include *[<\"]' asyncgen runtime")
                                           .out);
    const char *faults = "";
    for (char *line; (line = strsep(&includes, "\n")) && *line;) {
        char file[256], header[256], quote;
        int fields = sscanf(line, "%255[^:]: # include %c%255[^>\"]", file, &quote, header);
        ck_assert_int_eq(fields, 3);
        if (!may_include(file, quote, header))
            faults = format_text("%s\n%s", faults, line);
    }
    ck_assert_msg(!*faults, "against the layers:%s", faults);
}

TEST(the_rule_refuses_what_it_should)
{
    ck_assert(may_include("runtime/call/a.c", '"', "future/a.h"));
    ck_assert(!may_include("runtime/future/a.c", '"', "call/a.h"));
    ck_assert(!may_include("runtime/future/a.c", '<', "call/a.h"));
    ck_assert(!may_include("runtime/future/a.c", '"', "base/../call/a.h"));
    ck_assert(!may_include("runtime/event/a.c", '"', "store/a.h"));
    ck_assert(!may_include("runtime/unlisted/a.c", '<', "stdio.h"));
    ck_assert(!may_include("asyncgen/emit/a.c", '<', "clang-c/Index.h"));
    ck_assert(!may_include("asyncgen/emit/a.c", '"', "runtime/os/lock.h"));
}

/* A module is a .c file with its header. It uses those whose headers it includes, and those whose
 * symbols its object refers to. tsort names the modules of a circle, and fails. */
static const char find_circles[] =
    "for source in */*.[ch]; do"
    "  sed -n \"s|^#include \\\"\\(.*\\)\\.h\\\"|edge ${source%.?} \\1|p\" $source;"
    "  case $source in *.c) nm -g \"$OBJECTS/${source%.c}.o\" | sed \"s|^|${source%.c} |\";; esac;"
    "done | awk '$1 == \"edge\" { print $2, $3; next }"
    "  $2 == \"U\" { uses[$1 \" \" $3]; next } { owner[$4] = $1 }"
    "  END { for (use in uses) { split(use, pair); if (pair[2] in owner) print pair[1], "
    "owner[pair[2]] } }'"
    "| tsort";

TEST_LOOP(no_modules_use_each_other_in_a_circle, 2)
{
    const char *program = _i ? "asyncgen" : "runtime";
    run_result sorted = run("cd \"$SOURCE_DIR\"/%s && OBJECTS=\"$BUILD_DIR\"/obj/%s && %s", program,
                            program, find_circles);
    ck_assert_msg(sorted.status == 0 && !*sorted.err, "%s", sorted.err);
    assert_contains(sorted.out, _i ? "scan/types\n" : "executor/ring\n");
}

TEST_LOOP(a_circle_is_found_through_symbols_and_through_headers, 2)
{
    run_ok("mkdir layer");
    write_file("layer/a.h", "");
    write_file("layer/a.c", "void b(void); void a(void) { b(); }\n");
    write_file("layer/b.c", _i ? "#include \"layer/a.h\"\nvoid b(void) {}\n"
                               : "void a(void); void b(void) { a(); }\n");
    run_result sorted = run(
        "$CC -I. -c layer/a.c -o layer/a.o && $CC -I. -c layer/b.c -o layer/b.o && OBJECTS=. && %s",
        find_circles);
    ck_assert_int_ne(sorted.status, 0);
    assert_contains(sorted.err, "layer/b");
}

static void assert_only_in(const char *pattern, const char *owners)
{
    const char *files = run_ok("cd \"$SOURCE_DIR\"/runtime && grep -rlE --include='*.[ch]' '%s' . "
                               "| tee \"$OLDPWD\"/found",
                               pattern)
                            .out;
    ck_assert_msg(*files, "nothing matches %s", pattern);
    ck_assert_str_eq(run("grep -vE '^./(%s)' found", owners).out, "");
}

TEST(only_os_makes_calls_that_only_linux_has)
{
    assert_only_in("eventfd|timerfd|signalfd|epoll_|inotify|gettid|sched_get|_np\\(|dup3|syscall\\("
                   "|prctl|program_invocation|\"/(proc|sys)/",
                   "os/");
}

#define IS_CHANGED "[][a-z_.>-]*( [-+|]?= |\\+\\+|--)"

/* The comments in executor/executor.h name the owners. */
TEST(each_part_of_an_executor_is_changed_by_its_owner_alone)
{
    assert_only_in(
        "executor_state|[a-z]->state\\.(mode|room|workers|counters|contexts|holds|drain)",
        "(executor|call|observe)/");
    assert_only_in("state(\\.|->)(queue|lock)\\b",
                   "executor/|call/close\\.|observe/|lifecycle/test_mode\\.");
    assert_only_in("workers\\." IS_CHANGED, "executor/worker\\.");
    assert_only_in("room(\\.|->)(places|taken|collected)" IS_CHANGED, "executor/room\\.");
    assert_only_in("room\\.callers" IS_CHANGED, "executor/admit\\.");
    assert_only_in("contexts\\.guests" IS_CHANGED, "executor/context\\.");
    assert_only_in("holds\\.counts\\[.*\\]" IS_CHANGED, "call/policy\\.");
    /* The registry sets where these begin. */
    assert_only_in("(drain\\.|state(\\.|->)mode)" IS_CHANGED,
                   "call/close\\.|executor/executor\\.c");
    assert_only_in("(->|\\.)(head|tail)\\.[a-z_]+" IS_CHANGED, "executor/ring\\.");
    assert_only_in("all->counts|counters\\.counts", "executor/counters\\.");
}

/* ld --wrap does not reach a call from within the object that defines the function. */
TEST_LOOP(what_tests_stand_in_for_is_not_used_in_its_own_file, 6)
{
    static const char *const wrapped[][2] = {
        {"os/clock.c", "clock_now"},           {"os/futex.c", "futex_wait"},
        {"os/wall_clock.c", "wall_clock_now"}, {"os/wall_clock.c", "wall_clock_watch"},
        {"base/records.c", "record_refill"},   {"base/records.c", "record_spill"}};
    /* Without optimisation, the object has just those inline functions that it uses. */
    run_ok("$CC -D_GNU_SOURCE -O0 -fPIC -c -I\"$SOURCE_DIR\"/runtime "
           "-I\"$SOURCE_DIR\"/runtime/include \"$SOURCE_DIR\"/runtime/%s -o own.o && nm own.o | "
           "grep ' T %s$'",
           wrapped[_i][0], wrapped[_i][1]);
    ck_assert_str_eq(run("readelf -rW own.o | grep -w %s", wrapped[_i][1]).out, "");
}

/* The program is linked as generated code is, and would need the library only at its first call. */
TEST(the_loader_refuses_a_library_with_another_abi)
{
    write_file("main.c", "#include <asyncrt_abi.h>\n#include <stdio.h>\n"
                         "int main(int count, char **words)\n"
                         "{ puts(*words); if (count > 1) async_abi_submit(0, 0); }\n");
    run_ok("$CC $SANITIZER_FLAGS -I\"$SOURCE_DIR\"/runtime/include main.c -Wl,-z,lazy "
           "-L\"$BUILD_DIR\"/lib -lasyncrt && "
           "LD_LIBRARY_PATH=\"$BUILD_DIR\"/lib ./a.out");
    write_file("next.c", "void async_abi_submit(void) {}\n");
    run_ok("sed s/@ABI@/%d/ \"$SOURCE_DIR\"/runtime/asyncrt.map.in >map && "
           "$CC -shared -fPIC next.c -Wl,--version-script=map -o libasyncrt.so.0",
           ASYNC_ABI_VERSION + 1);
    run_result refused = run("LD_LIBRARY_PATH=. ./a.out");
    ck_assert(refused.status != 0 && !*refused.out);
    assert_contains(refused.err, format_text("ASYNCRT_ABI_%d", ASYNC_ABI_VERSION));
}

TEST_LOOP(the_library_exports_only_its_api, 2)
{
    const char *symbols = run_ok("nm --defined-only --extern-only %s \"$BUILD_DIR\"/lib/%s "
                                 "| awk 'NF == 3 && $2 != \"A\" { print $3 }' | tee symbols",
                                 _i ? "--dynamic" : "", _i ? "libasyncrt.so" : "libasyncrt.a")
                              .out;
    assert_contains(symbols, "async_wait");
    /* AddressSanitizer adds a marker for each exported variable. */
    ck_assert_str_eq(run("grep -v -e ^async_ -e ^__odr_asan symbols").out, "");
}

TEST(the_shared_library_needs_only_libc)
{
    assert_contains(
        run_ok("readelf -d \"$BUILD_DIR\"/lib/libasyncrt.so | grep NEEDED | tee needed").out,
        "[libc.so");
    ck_assert_str_eq(run("grep -vE '\\[(libc\\.|libpthread\\.|ld-%s)' needed",
                         *sanitizer_flags ? "|lib[a-z]+san\\." : "")
                         .out,
                     "");
}

TEST(the_static_library_needs_only_libc)
{
    write_file("main.c", "int main(void) { return 0; }\n");
    run_ok("$CC $SANITIZER_FLAGS -pthread main.c -Wl,--whole-archive "
           "\"$BUILD_DIR\"/lib/libasyncrt.a -Wl,--no-whole-archive && ./a.out");
}
