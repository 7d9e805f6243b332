/* Calls as generated code makes them: frames, copies, results and ownership. */
#include "runtime/fixture.h"

#include "base/records.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *text;
    short number;
    double ratio;
    bool flag;
    job *job;
    const char *result;
} echo_frame;

static atomic_int released, dropped;

static void run_echo(void *frame)
{
    echo_frame *call = frame;
    note(call->job);
    if (call->number < 0)
        async_fail(call->number, "negative");
    call->result = call->text;
}

static void discard_echo(void *frame)
{
    discard(((echo_frame *)frame)->job);
}

static void release_echo(void *frame)
{
    (void)frame;
    released++;
}

static void drop_text(void *value)
{
    ck_assert_str_eq(*(const char **)value, "mine");
    dropped++;
}

#define PARAMETER(member, format)                                                                  \
    {                                                                                              \
        ASYNC_ABI_MEMBER(echo_frame, member, format)                                               \
    }

static const async_abi_field parameters[] = {
    PARAMETER(text, ASYNC_ABI_STRING), PARAMETER(number, ASYNC_ABI_SIGNED),
    PARAMETER(ratio, ASYNC_ABI_REAL), PARAMETER(flag, ASYNC_ABI_BOOL)};

static async_abi_executor one = {
    .name = "one", .settings = (const async_abi_setting[]){{"core", "1"}}, .setting_count = 1};

static async_abi_function echo = {
    .name = "echo",
    .executor = &one,
    .frame_size = sizeof(echo_frame),
    .frame_align = _Alignof(echo_frame),
    .copies = true,
    .run = run_echo,
    .discard = discard_echo,
    .release = release_echo,
    .result = {offsetof(echo_frame, result), sizeof(char *), ASYNC_VALUE_POINTER, NULL},
    .parameters = parameters,
    .parameter_count = COUNT_OF(parameters)};

static echo_frame *builder_echo(async_abi_builder *builder, const char *text, short number,
                                job *story)
{
    echo_frame *frame = async_abi_begin(builder, &echo, NULL);
    *frame = (echo_frame){async_abi_copy_string(builder, text), number, 0.5, true, story, NULL};
    return frame;
}

static async_future *echo_async(const char *text, short number, job *story)
{
    async_abi_builder builder;
    builder_echo(&builder, text, number, story);
    return async_abi_submit(&builder, NULL);
}

static async_executor *executor_one(void)
{
    async_executor *executor;
    async_abi_add_executor(&one, one.settings, one.setting_count);
    assert_outcome(async_executor_find("one", &executor), ASYNC_OK);
    return executor;
}

static const size_t lengths[] = {0, 1, 63, 64, 65, 239, 240, 4079, 4080, 100000};

TEST_LOOP(a_string_is_copied_and_lives_as_long_as_the_future, COUNT_OF(lengths))
{
    static job holder, story;
    async_future *busy = occupy(executor_one(), &holder);
    char *text = calloc(lengths[_i] + 1, 1);
    memset(text, 'x', lengths[_i]);
    async_future *future = echo_async(text, 1, &story);
    memset(text, '!', lengths[_i]);
    free(text);
    gate_open(&holder.may_end);

    const char *copy = NULL;
    assert_outcome(async_get(future, &copy), ASYNC_OK);
    ck_assert_uint_eq(strspn(copy, "x"), lengths[_i]);
    ck_assert_uint_eq(strlen(copy), lengths[_i]);
    ck_assert_str_eq(story.thread, "one-1");
    ck_assert_int_eq(released, 1);
    async_release(future);
    async_release(busy);
}

TEST(copies_are_aligned_and_null_stays_null)
{
    async_abi_builder builder;
    static job story;
    ck_assert_ptr_null(builder_echo(&builder, NULL, 1, &story)->text);
    static const char bytes[600] = "abcdef";
    for (size_t align = 1; align <= 512; align *= 2) {
        const void *copy = async_abi_copy(&builder, bytes, 1, align, align);
        ck_assert_uint_eq((uintptr_t)copy % align, 0);
        ck_assert_mem_eq(copy, bytes, align);
    }
    ck_assert_str_eq(async_abi_copy_chars(&builder, bytes, 3), "abc");
    ck_assert_ptr_nonnull(async_abi_copy(&builder, bytes, 0, 4, 4));
    ck_assert_ptr_null(async_abi_copy(&builder, NULL, 5, 4, 4));
    ck_assert_ptr_null(async_abi_copy_string_list(&builder, NULL));

    const char *words[] = {"one", NULL, "three", NULL};
    char **copies = async_abi_copy_strings(&builder, words, 3);
    ck_assert(copies[0] != words[0] && !copies[1] && !copies[3]);
    ck_assert_str_eq(copies[2], "three");
    copies = async_abi_copy_string_list(&builder, words);
    ck_assert_str_eq(copies[0], "one");
    ck_assert_ptr_null(copies[1]);
    assert_outcome(finish(async_abi_submit(&builder, NULL)), ASYNC_OK);
}

static const long long bad_counts[] = {-1, LLONG_MIN, LLONG_MAX, LLONG_MAX / 8 + 1};

TEST_LOOP(a_bad_count_refuses_the_call, COUNT_OF(bad_counts))
{
    record_errors();
    async_abi_builder builder;
    static job story;
    builder_echo(&builder, "", 1, &story);
    ck_assert_ptr_null(async_abi_copy(&builder, "", bad_counts[_i], 8, 8));
    async_abi_submit(&builder, ASYNC_ABI_POST);
    assert_outcome(async_last_status(), ASYNC_INVALID);
    ck_assert_str_eq(error_number(0)->function, "echo");
    ck_assert(story.runs == 0 && story.discards == 1 && released == 1);
}

static void check_alignment(void *frame)
{
    ck_assert_uint_eq((uintptr_t)frame % 256, 0);
    memset(frame, 0, 256);
}

TEST(an_over_aligned_frame_is_aligned)
{
    static const async_abi_function aligned = {
        .name = "aligned", .frame_size = 256, .frame_align = 256, .run = check_alignment};
    for (int i = 0; i < 20; i++) {
        async_abi_builder builder;
        check_alignment(async_abi_begin(&builder, &aligned, NULL));
        assert_outcome(finish(async_abi_submit(&builder, NULL)), ASYNC_OK);
    }
}

TEST(u1_a_void_failure_reaches_the_handler_on_the_worker_with_its_arguments)
{
    record_errors();
    static job failing, next;
    async_abi_builder builder;
    builder_echo(&builder, "a \"b\"\n", SHRT_MIN, &failing);
    async_abi_submit(&builder, ASYNC_ABI_POST);
    assert_outcome(async_last_status(), ASYNC_OK);
    assert_outcome(finish(echo_async("", 1, &next)), ASYNC_OK);

    const reported_error *error = error_number(0);
    assert_outcome(error->status, ASYNC_FAILED);
    ck_assert_int_eq(error->code, SHRT_MIN);
    ck_assert_str_eq(error->message, "negative");
    ck_assert_str_eq(error->function, "echo");
    ck_assert_str_eq(error->arguments,
                     "text=\"a \\\"b\\\"\\012\", number=-32768, ratio=0.5, flag=true");
    ck_assert_str_eq(error->executor, "one");
    ck_assert_str_eq(error->thread, "one-1");
    ck_assert_str_eq(next.thread, "one-1");
}

TEST(the_default_handler_writes_one_line_without_arguments)
{
    capture_stderr();
    static job story;
    async_release(echo_async("secret", -3, &story));
    assert_outcome(async_shutdown(), ASYNC_OK);
    async_fail(0, "two\nlines");
    ck_assert_str_eq(captured_stderr(),
                     "asyncrt: echo() on executor 'one' failed (code -3): negative\n"
                     "asyncrt: failed: two lines\n");
}

TEST(a_result_with_one_owner_goes_to_the_first_get)
{
    echo.result.drop = drop_text;
    static job story;
    async_future *future = echo_async("mine", 1, &story);
    const char *text = NULL;
    assert_outcome(async_get(future, &text), ASYNC_OK);
    assert_outcome(async_get(future, &text), ASYNC_INVALID);
    async_release(future);
    assert_outcome(async_shutdown(), ASYNC_OK);
    ck_assert_int_eq(dropped, 0);
}

TEST_LOOP(a_result_that_nobody_takes_is_dropped, 2)
{
    echo.result.drop = drop_text;
    static job story;
    assert_outcome(finish(echo_async("mine", _i ? -1 : 1, &story)), _i ? ASYNC_FAILED : ASYNC_OK);
    assert_outcome(async_shutdown(), ASYNC_OK);
    ck_assert_int_eq(dropped, 1);
}

#if RECORDS_ARE_RECYCLED
TEST(calls_allocate_nothing_in_the_steady_state)
{
    enum { BURST = 1000 };
    static job stories[BURST];
    const char *text = format_text("%60s", "");
    async_future *futures[BURST];
    /* It takes a few rounds for each thread's cache to fill, and there is no telling which. */
    for (int round = 0, quiet = 0; quiet < 20; round++) {
        ck_assert_int_lt(round, 200);
        long before = memory_requests();
        for (int i = 0; i < BURST; i++)
            futures[i] = echo_async(text, 1, &stories[i]);
        for (int i = 0; i < BURST; i++)
            finish(futures[i]);
        quiet = memory_requests() == before ? quiet + 1 : 0;
    }
}
#endif
