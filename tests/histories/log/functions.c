#include "histories/log/functions.h"

const function functions[FUNCTIONS] = {
    [NOTE] = {{"note", "note"}, .attempts = 1, .has_one_thread = true},
    [METER] = {{"meter", "meter"}, .attempts = 1, .has_one_thread = true},
    [BOOK] = {{"book", "book"}, {"work", "work"}, .attempts = 3, .old_strands_new = true},
    [SHIP] = {{"ship", "dispatch"}, {"work", "post"}, .attempts = 1, .old_strands_new = true},
    [PUBLISH] = {{"publish", "publish"}, {"work", "post"}, .attempts = 2, .is_unique = true},
    [INDEX] = {{"reindex", "reindex"},
               .attempts = 2,
               .is_unique = true,
               .new_strands_old = true,
               .old_strands_new = true},
    [FETCH] = {{"fetch", "fetch"}, .attempts = 2, .running = 2, .rate = 3, .per_ms = 40},
    [CONVERT] = {{"convert", "convert"}, .attempts = 2, .timeout_ms = 30},
    [PAY] = {{"pay", "pay"},
             .attempts = 2,
             .running = 2,
             .rate = 3,
             .per_ms = 60,
             .limits_store = true},
    [SWEEP] = {{"sweep", "tidy"}, .period_ms = 60},
    [PURGE] = {{"purge", "purge"}, .rest_ms = 50},
    [BILL] = {{"bill", "charge"}, .period_ms = 1000},
};

bool can_run(release runner, int which, release maker)
{
    const function *called = &functions[which];
    return runner == maker || !(runner == NEW ? called->new_strands_old : called->old_strands_new);
}
