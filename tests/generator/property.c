/* Random signatures and values: the body gets what was passed, although the caller has overwritten
 * and freed its own before the call runs. */
#include "generator/toolchain.h"

#include <stdio.h>
#include <stdlib.h>

enum { FUNCTIONS = 40, MOST_PARAMETERS = 7 };

/* In each text, $ is the parameter's name and # its number, from 1 to 120. */
static const struct {
    const char *parameter, *tags, *argument, *check;
} kinds[] = {
    {"char $", "", "#", "$ == #"},
    {"short $", "", "-#", "$ == -#"},
    {"unsigned long long $", "", "~#ULL", "$ == ~#ULL"},
    {"_Bool $", "", "# % 2", "$ == # % 2"},
    {"float $", "", "#.5f", "$ == #.5f"},
    {"long double $", "", "#.25L", "$ == #.25L"},
    {"double _Complex $", "", "#", "$ == #"},
    {"int (*$)(int)", "", "abs", "$(-#) == #"},
    {"struct small $", "", "(struct small){#, # % 8}", "$.a == # && $.b == # % 8"},
    {"struct wide $", "", "(struct wide){.v[#] = #}", "$.v[#] == # && $.v[0] == 0"},
    {"const char *$", "@copy($)", "filled(# * 40, 'x')",
     "strspn($, \"x\") == # * 40 && !$[# * 40]"},
    {"const char *$", "@copy($)", "NULL", "!$"},
    {"const void *$, size_t $_size", "@copy($[$_size])", "filled(#, #), #",
     "((const char *)$)[$_size - 1] == #"},
    {"int $_n, const int *$", "@copy($[$_n * 2])", "#, filled(# * 2 * sizeof(int), 1)",
     "$[$_n * 2 - 1] == 0x01010101"},
    {"const struct wide *$", "@copy($)", "filled(sizeof(struct wide), #)",
     "$->v[120] == # && (size_t)$ % 64 == 0"},
    {"struct named $", "@copy($.name)", "(struct named){#, filled(#, 'n')}",
     "strlen($.name) == # && $.id == #"},
    {"const struct named *$", "@copy($[#], $->name)", "names(#)", "strlen($[# - 1].name) == #"},
    {"char *$", "@move($, free)", "calloc(1, #)", "(free($), 1)"},
};

static const char prologue[] = "#include \"expect.h\"\n"
                               "struct small { char a; unsigned b : 3; };\n"
                               "struct wide { _Alignas(64) char v[128]; };\n"
                               "struct named { int id; const char *name; };\n"
                               "extern int bodies;\n";

static const char caller_prologue[] =
    "int bodies;\n"
    "static struct { void *at; size_t size; } lent[100000];\n"
    "static int lent_count;\n"
    "static void *filled(size_t size, int byte) {\n"
    "    char *at = aligned_alloc(64, size / 64 * 64 + 64);\n"
    "    at[size] = 0;\n"
    "    lent[lent_count].size = size;\n"
    "    return lent[lent_count++].at = memset(at, byte, size);\n"
    "}\n"
    "static struct named *names(int count) {\n"
    "    struct named *all = filled(count * sizeof *all, 0);\n"
    "    for (int i = 0; i < count; i++) all[i].name = filled(i + 1, 'n');\n"
    "    return all;\n"
    "}\n";

static const char caller_epilogue[] =
    "while (lent_count-- > 0)\n"
    "    free(memset(lent[lent_count].at, 0xEE, lent[lent_count].size));\n"
    "run_queued(\"later\");\n";

static const char *fill_in(const char *text, int position, int number)
{
    const char *result = "";
    for (; *text; text++)
        result = *text == '$'   ? format_text("%sp%d", result, position)
                 : *text == '#' ? format_text("%s%d", result, number)
                                : format_text("%s%c", result, *text);
    return result;
}

static void check_seed(unsigned seed, const char *flags)
{
    const char *bodies = "/* @executor(\"later\", kind = loop) */\n", *prototypes = "", *calls = "";
    for (int f = 0; f < FUNCTIONS; f++) {
        const char *parameters = "", *tags = "", *arguments = "", *checks = "";
        for (int p = 0, count = 1 + rand_r(&seed) % MOST_PARAMETERS; p < count; p++) {
            int kind = rand_r(&seed) % COUNT_OF(kinds), number = 1 + rand_r(&seed) % 120;
            const char *comma = p > 0 ? ", " : "";
            parameters =
                format_text("%s%s%s", parameters, comma, fill_in(kinds[kind].parameter, p, number));
            arguments =
                format_text("%s%s%s", arguments, comma, fill_in(kinds[kind].argument, p, number));
            tags = format_text("%s %s", tags, fill_in(kinds[kind].tags, p, number));
            checks = format_text("%sEXPECT(%s);\n", checks, fill_in(kinds[kind].check, p, number));
        }
        bodies = format_text("%s/* @async(\"later\")%s */\nvoid f%d(%s) {\n%sbodies++;\n}\n",
                             bodies, tags, f, parameters, checks);
        prototypes = format_text("%svoid f%d(%s);\n", prototypes, f, parameters);
        calls = format_text("%sf%d(%s);\n", calls, f, arguments);
    }
    write_file("bodies.c", format_text("%s%s", prologue, bodies));
    write_file(
        "main.c",
        format_text("%s%s%sint main(void) {\n%sEXPECT(bodies == 0);\n%sEXPECT(bodies == %d);\n}\n",
                    prologue, prototypes, caller_prologue, calls, caller_epilogue, FUNCTIONS));
    run_ok("asyncgen -Werror bodies.c -- -I" FIXTURES " && $CC %s $RUNTIME_CFLAGS -I" FIXTURES
           " main.c bodies.async.c $RUNTIME_LIBS && ./a.out",
           flags);
}

TEST_LOOP(random_arguments_arrive_whole, 2)
{
    check_seed((unsigned)_i, "");
}

HEAVY_TEST_LOOP(random_arguments_arrive_whole_under_address_sanitizer, 6)
{
    check_seed(100 + (unsigned)_i, "-fsanitize=address,undefined -fno-sanitize-recover=all");
}
