/* The launcher beside the rest of a toolchain: a build is right, or it stops. */
#include "generator/toolchain.h"

#include <stdlib.h>
#include <string.h>

#define LAUNCH "asyncgen cc $CC $SANITIZER_FLAGS "
#define FOLDER "\"$BUILD_DIR\"/libexec/asyncgen/bin"

/* Its annotation is in a header, and it prints "queued" or "direct". */
static void write_project(void)
{
    write_file("inc/mail.h", "#pragma once\n/* @async */\nvoid send_mail(void);\n");
    write_file("src/mail.c", "#include \"mail.h\"\n#include <asyncrt.h>\n#include <stdio.h>\n"
                             "#include <string.h>\nvoid send_mail(void)\n{\n"
                             "puts(strncmp(async_thread_name(), \"task-\", 5) ? \"direct\" : "
                             "\"queued\");\n}\n");
    write_file("src/app.c", "#include \"mail.h\"\nint main(void) { send_mail(); return 0; }\n");
    write_file("all.h", "#pragma GCC system_header\n#include \"inc/mail.h\"\n");
    run_ok("mkdir tmp");
    setenv("TMPDIR", format_text("%s/tmp", scratch_dir()), true);
    setenv("CCACHE_DIR", format_text("%s/cache", scratch_dir()), true);
}

static void assert_builds(const char *command)
{
    write_project();
    ck_assert_str_eq(run_ok("%s", command).err, "");
    ck_assert_str_eq(run_ok("./app").out, "queued\n");
    ck_assert_str_eq(run_ok("ls -A tmp").out, "");
}

static const char *const commands[] = {
    LAUNCH "-isystem inc src/*.c -o app",
    LAUNCH "-idirafter inc src/*.c -o app",
    "C_INCLUDE_PATH=inc " LAUNCH "src/*.c -o app",
    "CPATH=inc " LAUNCH "src/*.c -o app",
    LAUNCH "-Iinc -include all.h src/*.c -o app",
    LAUNCH "--include-directory inc --define-macro X=1 --std c11 src/*.c --output app",
    LAUNCH "-iprefix ./ -iwithprefixbefore inc -Xpreprocessor -DX src/*.c -o app",
    "ln -s \"$BUILD_DIR\"/bin/asyncgen asyncgen-env && ./asyncgen-env $CC $SANITIZER_FLAGS -Iinc "
    "src/*.c -o app",
    "PATH=" FOLDER ":$PATH cc $SANITIZER_FLAGS -Iinc src/*.c -o app",
    "PATH=" FOLDER ":$PATH asyncgen-cc $SANITIZER_FLAGS -Iinc src/*.c -o app",
    "mkdir old && echo 'void send_mail(void);' >old/mail.h && " LAUNCH
    "-Iold -Iinc -isystem old src/*.c -o app",
    "sed -i '1c#define NAME(x) #x\\n#include NAME(mail.h)' src/mail.c && " LAUNCH
    "-isystem inc src/*.c -o app",
    LAUNCH "-Iinc -c src/*.c && " LAUNCH "-Wl,mail.o,app.o -o app",
    LAUNCH "-Iinc -S src/*.c && " LAUNCH "*.s -o app",
    "asyncgen cc " FOLDER "/cc $SANITIZER_FLAGS -Iinc src/*.c -o app",
};

TEST_LOOP(a_call_is_queued_however_the_compiler_and_its_headers_are_named, COUNT_OF(commands))
{
    assert_builds(commands[_i]);
}

#define CMAKE(lines, options)                                                                      \
    "touch start.S && printf 'cmake_minimum_required(VERSION 3.21)\\nproject(app C ASM)\\n"        \
    "add_executable(app src/app.c src/mail.c start.S)\\ninclude_directories(SYSTEM inc)\\n"        \
    "add_link_options(-Wl,-z,noexecstack)\\n" lines "' >CMakeLists.txt && " options                \
    " -B . -DCMAKE_EXE_LINKER_FLAGS=-Wl,-z,noexecstack && make"
#define MESON(compiler)                                                                            \
    "sed -i /mail.h/d src/mail.c && mkdir pch && echo '#include \"mail.h\"' >pch/all.h && "        \
    "echo \"project('app', 'c')\nexecutable('app', 'src/app.c', 'src/mail.c', c_pch: "             \
    "'pch/all.h', include_directories: 'inc')\" >meson.build && "                                  \
    "CC=asyncgen-" compiler " meson setup out && ninja -C out && cp out/app ."
#define PRECOMPILE                                                                                 \
    "target_precompile_headers(app PRIVATE \"$<$<COMPILE_LANGUAGE:C>:<mail.h$<ANGLE-R>>\")"
#define OPTIMISED_LIBRARY                                                                          \
    "set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)\\nadd_library(mail src/mail.c)"
#define PROFILE(compiler, merge)                                                                   \
    "build() { asyncgen-" compiler " -Werror -O2 -Iinc $1 src/*.c -o app; } && "                   \
    "build -fprofile-generate && ./app && " merge " && build -fprofile-use"

#define ONLY_PRECOMPILED(compiler, suffix)                                                         \
    "sed -i /pragma/d inc/mail.h && sed -i /mail.h/d src/*.c && asyncgen-" compiler                \
    " inc/mail.h -o early" suffix " && asyncgen-" compiler " -include early src/*.c -o app"

static const char *const builds[] = {
    CMAKE(PRECOMPILE, "CC=asyncgen-gcc cmake"),
    CMAKE(PRECOMPILE, "CC=asyncgen-clang cmake"),
    CMAKE("", "cmake '-DCMAKE_C_COMPILER_LAUNCHER=asyncgen;cc' "
              "'-DCMAKE_C_LINKER_LAUNCHER=asyncgen;cc'"),
    CMAKE(OPTIMISED_LIBRARY, "CC=asyncgen-gcc cmake"),
    CMAKE(OPTIMISED_LIBRARY, "CC=asyncgen-clang cmake"),
    MESON("gcc"),
    MESON("clang"),
    ONLY_PRECOMPILED("gcc", ".gch"),
    ONLY_PRECOMPILED("clang", ".pch"),
    PROFILE("gcc", "true"),
    PROFILE("clang", "llvm-profdata merge *.profraw -o default.profdata"),
    "asyncgen-clang -Xclang -fno-pch-timestamp -Xclang -I -Xclang inc -fdebug-compilation-dir . "
    "-resource-dir $(clang -print-resource-dir) src/*.c -o app",
    "asyncgen-clang -Iinc -o app -- src/*.c",
    "cd tmp && asyncgen-clang -working-directory ${PWD%/*} -Iinc -MD -c src/mail.c && cd .. && ! "
    "grep $TMPDIR mail.d && asyncgen-clang -working-directory=src -I../inc app.c ../mail.o -o "
    "../app",
    "echo \"{'version': 0, 'roots': [{'name': '$PWD/unreal/mail.h', 'type': 'file', "
    "'external-contents': '$PWD/inc/mail.h'}]}\" >overlay && asyncgen-clang -ivfsoverlay overlay "
    "-I$PWD/unreal src/*.c -o app",
    "SUNPRO_DEPENDENCIES=rules asyncgen-gcc -Iinc src/*.c -o app && ! grep $TMPDIR rules",
    "asyncgen-gcc -Iinc --write-user-dependencies --dumpbase x.c -c src/mail.c -o mail.o && ! grep "
    "tmp/ mail.d && "
    "asyncgen-gcc -Iinc -fPIC --shared src/mail.c -o mail.so && readelf -d mail.so | grep NODELETE "
    "&& asyncgen-gcc -Iinc src/app.c mail.o -o app",
    "asyncgen-gcc -Iinc -c src/*.c && PATH=$(mkdir only && ln -s $(command -v ar) only && echo "
    "only) \"$BUILD_DIR\"/bin/asyncgen-llvm-ar rcs all.a *.o && asyncgen-gcc all.a -o app",
    "asyncgen-gcc -Iinc -A machine=ours -imultilib 64 -wrapper env src/*.c -o app",
    "mkdir links && ln -s $(command -v ccache) links/gcc && "
    "PATH=" FOLDER ":$PWD/links:$PATH gcc -Iinc -c src/*.c && asyncgen-gcc *.o -o app",
    "mkdir out && cd out && export CCACHE_BASEDIR=${PWD%/*} && "
    "asyncgen cc ccache gcc -I../inc -MMD -MP -c ../src/*.c && ! grep tmp/ *.d && "
    "asyncgen-gcc *.o -o ../app",
};

HEAVY_TEST_LOOP(a_call_is_queued_in_these_builds_too, COUNT_OF(builds))
{
    if (!*sanitizer_flags)
        assert_builds(builds[_i]);
}

/* ---- What the compiler says and writes ---- */

TEST(the_compilers_messages_have_the_users_paths)
{
    write_project();
    run_ok("echo 'static int unused(void) { return missing; }' | tee -a src/mail.c >>inc/mail.h");
    const char *said = assert_status(run(LAUNCH "-Iinc -c src/mail.c"), 1).err;
    assert_contains(said, "In file included from src/mail.c:1:\ninc/mail.h:");
    assert_contains(said, "\nsrc/mail.c:9:");
    assert_lacks(said, scratch_dir());
    assert_lacks(said, "async.c");
    assert_contains(assert_status(run(LAUNCH "-Iinc -fno-such-flag -c src/mail.c"), 1).err,
                    "-fno-such-flag");
}

TEST(coloured_messages_do_not_name_our_files)
{
    write_file("bad.h", "int g(void) { return missing; }\n");
    write_file("a.c", "#include \"bad.h\"\n/* @async */\nvoid f(void) {}\nint h = lost;\n");
    const char *said = assert_status(run("asyncgen-clang -fcolor-diagnostics -c a.c"), 1).err;
    assert_contains(said, "In file included from a.c:1:");
    assert_lacks(strstr(said, "bad.h:"), "In file included");
}

TEST(clangs_record_of_a_compile_has_the_users_source)
{
    write_project();
    const char *record = run_ok("echo '#include \"mail.async.h\"' >>src/mail.c && "
                                "asyncgen-clang -Iinc -MJ record -c src/mail.c && cat record")
                             .out;
    assert_contains(record, "\"file\": \"src/mail.c\"");
    assert_contains(record, "\"-xc\", \"src/mail.c\", \"-I\", \"inc\"");
    assert_lacks(record, getenv("TMPDIR"));
}

TEST(a_digit_separator_hides_no_annotation)
{
    write_file("a.c", "int n = 1'000; /* @async */ void f(void) {}\n");
    assert_contains(run_ok(LAUNCH "-std=c2x -c a.c && nm a.o").out, "f_async");
}

static const char *const strict_compilers[] = {
    "gcc -std=c89 -pedantic -Wall -Wextra -Wc90-c99-compat -Wdeclaration-after-statement",
    "clang -std=c99 -Weverything -Wno-padded"};

TEST_LOOP(generated_code_adds_no_warning, COUNT_OF(strict_compilers))
{
    write_file("a.c", "struct fixed { const int n; };\n"
                      "/* @scheduled(fixed_rate = 1s) */\nstatic void job(void) {}\n"
                      "/* @async @copy(p[2 * n]) */\nstatic struct fixed f(const int *p, int n)\n"
                      "{ struct fixed one = {1}; (void)p, (void)n; return one; }\n"
                      "/* @async */\nstatic void g(void) {}\n"
                      "int main(void) { async_release(g_async()); return 0; }\n");
    run_ok("sed -i '1i#include <asyncrt.h>' a.c && asyncgen-%s -Werror -c a.c",
           strict_compilers[_i]);
}

TEST(a_header_that_exists_only_precompiled_stops_the_build)
{
    write_project();
    run_ok("sed -i /pragma/d inc/mail.h && asyncgen-gcc inc/mail.h -o src/mail.h.gch");
    assert_contains(assert_status(run("asyncgen-gcc -c src/mail.c"), 1).err,
                    "'mail.h' file not found");
}

TEST(an_annotated_source_that_is_compiled_as_cxx_says_so)
{
    write_file("a.c", "/* @async */\nvoid f(void) {}\n");
    assert_contains(assert_status(run("asyncgen-g++ -c a.c"), 1).err, "compiled as C++");
}

TEST(an_annotation_that_only_the_compiler_would_see_stops_the_build)
{
    write_file("a.c", "#if __has_attribute(noipa)\n/* @async */\n#endif\nvoid f(void) {}\n");
    assert_contains(assert_status(run("asyncgen-gcc -c a.c"), 1).err, "disagree");
}

TEST_LOOP(a_unity_build_is_named_as_the_cause, 2)
{
    write_file("a.c", format_text("/* @%s */\nvoid f(void) {}\n",
                                  _i ? "async" : "scheduled(fixed_rate = 1s)"));
    write_file("b.c", "int main(void) { f(); }\n");
    write_file("all.c", "#include \"a.c\"\n#include \"b.c\"\n");
    assert_contains(assert_status(run(LAUNCH "-c all.c"), 1).err, "unity build");
}

static const char *const own_callers[] = {"int twice(int n)", "amount twice(amount n)",
                                          "static amount twice(amount n)"};

TEST_LOOP(a_source_calls_its_own_functions_without_the_header, COUNT_OF(own_callers))
{
    write_file("amount.h", "#pragma once\ntypedef int amount;\n");
    write_file("a.c",
               format_text("#include \"amount.h\"\n#include <asyncrt.h>\n"
                           "/* @async */\n%s { return 2 * n; }\nint main(void) {\nint n = 0;\n"
                           "async_future *future = twice_async(4);\ntwice_await(future, &n);\n"
                           "async_release(future);\nasync_release(twice_async_with(0, 1));\n"
                           "return n != 8; }\n",
                           own_callers[_i]));
    run_ok(LAUNCH "-Wall -Wextra -Wc++-compat -Wredundant-decls -Werror a.c && ./a.out");
}

HEAVY_TEST(coverage_counts_only_the_users_lines)
{
    if (*sanitizer_flags)
        return;
    assert_builds("asyncgen-gcc --coverage -Iinc src/*.c -o app");
    ck_assert_str_eq(run_ok("gcov -n *.gcda | grep -c ^File").out, "2\n");
    assert_contains(run_ok("gcov -n *.gcda | tail -n 1").out, "100.00%");
    run_ok("asyncgen-clang -fprofile-instr-generate -fcoverage-mapping -Iinc src/*.c -o app && "
           "./app && llvm-profdata merge default.profraw -o counts");
    const char *report = run_ok("llvm-cov report app -instr-profile=counts").out;
    assert_contains(report, "mail.c");
    assert_lacks(report, "async");
}

HEAVY_TEST_LOOP(an_object_does_not_depend_on_its_folder, 2)
{
    write_project();
    write_file("inc/size.h", "#pragma once\ntypedef int size;\n");
    write_file("src/sum.c", "#include \"../inc/size.h\"\n#include \"sum.async.h\"\n/* @async */\n"
                            "int sum(size n) { return n; }\n"
                            "void use(void) { async_release(sum_async(1)); }\n");
    run_ok("for top in one second; do mkdir $top && cp -R inc src $top && (cd $top && "
           "asyncgen-%s -g -O2 -ffile-prefix-map=$PWD=. -c src/sum.c) || exit; done && "
           "cmp one/sum.o second/sum.o",
           _i ? "gcc" : "clang");
}

HEAVY_TEST(a_header_of_a_newer_clang_is_found)
{
    write_file("a.c", "#include <stdatomic.h>\n#include <newer.h>\n"
                      "/* @async @share(p) */\nvoid f(newer n, atomic_int *p) { *p = n; }\n");
    write_file("own/include/newer.h", "typedef int newer;\n");
    run_ok("cp -R $(clang -print-resource-dir)/include/std*.h own/include && "
           "touch own/include/__stddef_max_align_t.h && asyncgen-clang -resource-dir own -c a.c");
}

/* ---- Links ---- */

static void write_library(void)
{
    write_file("news.h", "/* @event */\nvoid scored(int points);\n");
    write_file("fan.c", "#include \"news.h\"\n#include <stdio.h>\n/* @listener(scored) */\n"
                        "static void clap(int points) { printf(\"clap %d\\n\", points); }\n");
    write_file("core.c", "int core(void) { return 0; }\n");
    write_file("main.c",
               "#include \"news.h\"\n#include <dlfcn.h>\nint main(int count, char **words)\n"
               "{ while (--count) if (!dlopen(words[count], RTLD_NOW)) return 1;\n"
               "scored(3); }\n");
    write_file("hidden.map", "{ global: core; local: *; };\n");
    write_file("lib/libscript.so", "INPUT(-l:libnews.a)\n");
    write_file("flags", "-Llib --library=news\n");
    run_ok(LAUNCH "-fPIC -c *.c && ar rcs lib/libnews.a fan.o core.o");
}

#define SHARED(name) LAUNCH "-shared -Wl,--version-script=hidden.map lib/libnews.a -o " name " && "
#define BOTH_KINDS                                                                                 \
    "echo 'int other;' | $CC -fPIC -shared -xc - -o lib/libnews.so && " LAUNCH                     \
    "main.o -Llib -Wl,-Bstatic -lnews -Wl,-Bdynamic -ldl"

#define COPY "(cd lib && " LAUNCH "-c ../fan.c && ar rcs libcopy.a fan.o) && "

static const char *const links[] = {
    COPY LAUNCH "main.o -Llib -lnews lib/libcopy.a -ldl && ./a.out",
    COPY LAUNCH "main.o fan.o -Llib -lcopy -ldl && ./a.out",
    LAUNCH "main.o -Llib -lnews fan.c -ldl && ./a.out",
    "asyncgen cc $CC -r core.o lib/libnews.a -o part.o && " LAUNCH "main.o part.o -ldl && ./a.out",
    BOTH_KINDS " && ./a.out",
    LAUNCH "main.o -Llib -lscript -ldl && ./a.out",
    COPY "echo 'INPUT(fan.o)' >objects && " LAUNCH "main.o -Llib -lcopy objects -ldl && ./a.out",
    LAUNCH "main.o -Wl,@flags -ldl && ./a.out",
    LAUNCH "main.o -Blib -lnews -ldl && ./a.out",
    SHARED("one.so") LAUNCH "main.o -ldl && ./a.out ./one.so",
    SHARED("one.so") SHARED("two.so") LAUNCH
    "main.o lib/libnews.a -ldl && ./a.out ./one.so ./two.so",
    SHARED("lib/libone.so") LAUNCH "main.o -Llib -Wl,--as-needed -lone -ldl && "
                                   "LD_LIBRARY_PATH=lib ./a.out",
    SHARED("libone.so") LAUNCH
    "-shared -Wl,--as-needed,-rpath,$PWD core.o -L. -lone -o two.so && " LAUNCH
    "main.o -Wl,--as-needed ./two.so -ldl && ./a.out",
};

TEST_LOOP(a_listener_in_a_library_hears_once, COUNT_OF(links))
{
    write_library();
    run_result result = run_ok("%s", links[_i]);
    ck_assert_str_eq(result.out, "clap 3\n");
    ck_assert_str_eq(result.err, "");
}

HEAVY_TEST_LOOP(each_linker_says_what_it_reads, 2)
{
    write_library();
    ck_assert_str_eq(run_ok(BOTH_KINDS " -fuse-ld=%s && ./a.out", _i ? "gold" : "lld").out,
                     "clap 3\n");
    ck_assert_str_eq(
        run_ok(LAUNCH "main.o -Wl,--start-lib fan.o -Wl,--end-lib -ldl -fuse-ld=%s && ./a.out",
               _i ? "gold" : "lld")
            .out,
        "clap 3\n");
}

TEST(namesakes_from_different_sources_stay_apart)
{
    write_library();
    run_ok("mkdir other && cp news.h other && sed s/clap\\ /cheer\\ / fan.c >other/fan.c && " LAUNCH
           "-fPIC -shared other/fan.c -o other.so && " LAUNCH "main.o fan.o -ldl");
    ck_assert_str_eq(run_ok("./a.out ./other.so").out, "clap 3\ncheer 3\n");
    run_ok("sed -i s/int\\ points/short\\ points/ other/* && " LAUNCH
           "-fPIC -shared other/fan.c -o other.so");
    assert_contains(run_ok("./a.out ./other.so").err, "'scored' with different parameters");
}

TEST(copies_of_a_source_are_one_executor_and_one_stored_function)
{
    write_file("work.c", "#include <asyncrt.h>\n#include <stdio.h>\n"
                         "/* @executor(\"work\", kind = loop, primary) */\n\n"
                         "/* @async(\"work\") */\nstatic void step(void) { puts(\"step\"); }\n"
                         "/* @durable */\nstatic void keep(void) {}\n"
                         "void ENTRY(void) { ASYNC_PROXY(step)(); }\n");
    write_file("main.c", "#include <asyncrt.h>\nvoid one(void), two(void);\nint main(void)\n"
                         "{ async_executor *work; one(); two(); if (async_executor_find(\"work\", "
                         "&work)) return 1;\n"
                         "async_executor_run_pending(work); return async_start(); }\n");
    write_file("hidden.map", "{ global: one; two; local: *; };\n");
    run_result result = run_ok(
        LAUNCH "-fPIC -c work.c && for name in one two; do "
               "echo \"void ENTRY(void); void $name(void) { ENTRY(); }\" >$name.c && " LAUNCH
               "-fPIC -shared -Wl,--version-script=hidden.map $name.c work.o -o $name.so || exit; "
               "done && " LAUNCH "main.c ./one.so ./two.so && ASYNC_STORE=sqlite:calls.db ./a.out");
    ck_assert_str_eq(result.out, "step\nstep\n");
    ck_assert_str_eq(result.err, "");
}

TEST(a_runtime_in_the_compilers_own_folders_comes_before_ours)
{
    write_project();
    const char *trace =
        run_ok("mkdir target && cp -L \"$BUILD_DIR\"/lib/libasyncrt.so target && " LAUNCH
               "-Btarget -Iinc src/*.c -Wl,--trace && readelf -d a.out")
            .out;
    assert_contains(trace, "target/libasyncrt.so");
    assert_lacks(trace, "RUNPATH");
}
