/* Where a test runs: the build it belongs to, its variables and its scratch folder. */
#include "support/internal.h"
#include "support/test.h"

#include <ftw.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

const char source_dir[] = TEST_SOURCE_DIR;
const char build_dir[] = TEST_BUILD_DIR;
const char compiler[] = TEST_CC;
const char sanitizer_flags[] = TEST_SANITIZER_FLAGS;

static char scratch[PATH_MAX];

void prepare_environment(void)
{
    static const char *const inherited_from_make[] = {"MAKEFLAGS", "MFLAGS",  "MAKELEVEL", "BUILD",
                                                      "SANITIZE",  "CFLAGS",  "LDFLAGS",   "ONLY",
                                                      "PREFIX",    "DESTDIR", "WERROR",    "V"};
    for (int i = 0; i < COUNT_OF(inherited_from_make); i++)
        unsetenv(inherited_from_make[i]);

    /* Some tests run a sample's own Check program, which must not write to our log. */
    unsetenv("CK_XML_LOG_FILE_NAME");

    const char *path = getenv("PATH");
    setenv("PATH", format_text("%s/bin:%s", build_dir, path ? path : "/usr/bin:/bin"), true);
    setenv("LC_ALL", "C", true);
    setenv("SOURCE_DIR", source_dir, true);
    setenv("BUILD_DIR", build_dir, true);
    setenv("CC", compiler, true);
    setenv("SANITIZER_FLAGS", sanitizer_flags, true);
    setenv("RUNTIME_CFLAGS", TEST_SANITIZER_FLAGS " -pthread -I" TEST_SOURCE_DIR "/runtime/include",
           true);
    setenv("RUNTIME_LIBS", TEST_BUILD_DIR "/lib/libasyncrt.a -pthread " TEST_SANITIZER_FLAGS, true);
}

const char *scratch_dir(void)
{
    return scratch;
}

void enter_scratch_dir(void)
{
    const char *parent = getenv("TMPDIR");
    char *path = format_text("%s/asyncgen-test-XXXXXX", parent && *parent ? parent : "/tmp");
    ck_assert_msg(mkdtemp(path) && realpath(path, scratch), "cannot create %s", path);
    ck_assert_int_eq(chdir(scratch), 0);
    setenv("XDG_STATE_HOME", scratch, true); /* the default store must not be the user's own */
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

void remove_scratch_dir(void)
{
    nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}
