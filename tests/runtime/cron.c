/* Cron expressions and time zones: rows K1 to K14. */
#include "runtime/fixture.h"

#include "config/cron.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *answer(const char *expression, const char *zone, time_t from)
{
    time_t next;
    if (async_cron_next(expression, zone, from, &next) != ASYNC_OK)
        return "invalid";
    return next == -1 ? "never" : format_text("%lld", (long long)next);
}

TEST(every_row_of_the_table)
{
    char *rest = read_file(format_text("%s/tests/runtime/fixtures/cron-cases.tsv", source_dir));
    rest = strchr(strstr(rest, "\nexpression\t") + 1, '\n') + 1;
    int rows = 0;
    for (char *row; (row = strsep(&rest, "\n")) && *row; rows++) {
        const char *expression = strsep(&row, "\t"), *zone = strsep(&row, "\t");
        const char *from = strsep(&row, "\t"), *expected = strsep(&row, "\t");
        const char *actual = answer(expression, zone, (time_t)strtoll(from, NULL, 10));
        ck_assert_msg(strcmp(actual, expected) == 0, "'%s' in %s from %s: %s, not %s", expression,
                      zone, from, actual, expected);
    }
    ck_assert_int_eq(rows, 430);
}

static const char *const zones[] = {"Europe/Berlin",  "America/Sao_Paulo", "Australia/Lord_Howe",
                                    "Europe/Dublin",  "Africa/Casablanca", "America/Nuuk",
                                    "Asia/Kathmandu", "Pacific/Apia"};

TEST_LOOP(offsets_are_the_c_librarys_from_1970_to_past_2200, COUNT_OF(zones))
{
    time_zone *zone = zone_load(zones[_i], &(problem){0});
    ck_assert_ptr_nonnull(zone);
    setenv("TZ", zones[_i], true);
    tzset();
    for (int64_t time = 0; time < INT64_C(7300000000);) {
        zone_span span = zone_span_at(zone, time);
        int64_t next = span.end < time + 10000000 ? span.end : time + 10000000;
        const time_t ends[] = {(time_t)time, (time_t)(next - 1)};
        for (int i = 0; i < 2; i++) {
            struct tm local;
            if (localtime_r(&ends[i], &local)->tm_gmtoff != span.offset)
                ck_abort_msg("%s at %lld: %d", zones[_i], (long long)ends[i], span.offset);
        }
        time = next;
    }
    free(zone);
}

static const struct {
    const char *variable, *noon;
} local_zones[] = {{"Asia/Tokyo", "10800"},
                   {":Asia/Tokyo", "10800"},
                   {"", "43200"},
                   {"EST5EDT,M3.2.0,M11.1.0", "61200"},
                   {"AAA5BBB", "61200"},
                   {"AAA5BBB4", "61200"},
                   {":/usr/share/zoneinfo/Asia/Tokyo", "10800"},
                   {"<+0330>-3:30", "30600"},
                   {"Nowhere/Land", "invalid"}};

TEST_LOOP(a_null_zone_is_the_local_one_and_tz_is_left_alone, COUNT_OF(local_zones))
{
    setenv("TZ", local_zones[_i].variable, true);
    ck_assert_str_eq(answer("0 0 12 * * *", "Europe/Berlin", 0), "39600");
    ck_assert_str_eq(answer("0 0 12 * * *", NULL, 0), local_zones[_i].noon);
    ck_assert_str_eq(getenv("TZ"), local_zones[_i].variable);
}

TEST(a_bad_zone_or_start_is_invalid)
{
    const char *const names[] = {
        "", "Europe", "Europe/Nowhere", "../zoneinfo/UTC", "zone.tab", "EST5EDT,M3.2.0,M11.1.0"};
    for (int i = 0; i < COUNT_OF(names); i++)
        ck_assert_str_eq(answer("@daily", names[i], 0), "invalid");
    ck_assert_str_eq(answer("@daily", "UTC", (time_t)INT64_MAX), "invalid");
    ck_assert_str_eq(answer("@daily", "UTC", -86401), "-86400");
    ck_assert_str_eq(answer(format_text("0 0 0 * * %*s", 2000, "*"), "UTC", 0), "invalid");
}

TEST(a_zone_file_that_is_cut_short_anywhere_is_refused)
{
    static unsigned char whole[1 << 16];
    FILE *file = fopen("/usr/share/zoneinfo/Europe/Berlin", "rb");
    ck_assert_ptr_nonnull(file);
    size_t size = fread(whole, 1, sizeof whole, file);
    fclose(file);
    for (size_t length = 1; length <= size; length++) {
        unsigned char *part = memcpy(malloc(length), whole, length);
        time_zone *zone = zone_parse(part, length);
        if ((zone != NULL) != (length == size))
            ck_abort_msg("%zu of %zu bytes", length, size);
        free(zone);
        free(part);
    }
}

/* tzfile(5) lets later versions of the format append data. */
TEST_LOOP(a_zone_file_may_go_on_after_its_rule, 4)
{
    static const char *const more[] = {"x", "later\\n", "\\nUTC0\\n", "\\0\\377\\n\\0"};
    run_ok("cp /usr/share/zoneinfo/America/New_York zone && printf '%s' >>zone", more[_i]);
    setenv("TZ", format_text("%s/zone", scratch_dir()), true);
    const time_t summer_2100 = 4118083200; /* only the rule reaches so far */
    ck_assert_str_eq(answer("0 0 12 * * *", NULL, 0), "61200");
    ck_assert_str_eq(answer("0 0 12 * * *", NULL, summer_2100), "4118140800");
}
