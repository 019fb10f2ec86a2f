#include "master/run/progress.h"
#include "tests/support/check.h"

static void progress_gives_the_time_left_at_the_pace_so_far(void **state)
{
    qd_progress progress = {400, .best = QD_NO_SCORE};
    char text[160];
    qd_progress_restart(&progress, 0, 1000);
    qd_progress_describe(&progress, 2000, text, sizeof text);
    assert_string_equal(text, "iteration 0/400");
    qd_progress_note_score(&progress, (qd_score){41.25});
    qd_progress_advance(&progress, 9000);
    qd_progress_note_score(&progress, (qd_score){50});
    qd_progress_note_score(&progress, QD_NO_SCORE);
    qd_progress_advance(&progress, 21000);
    qd_progress_describe(&progress, 24000, text, sizeof text);
    assert_string_equal(text, "iteration 2/400, best FID 41.25, 1:06:17 left");
    qd_progress_describe(&progress, 86000, text, sizeof text);
    assert_string_equal(text, "iteration 2/400, best FID 41.25, nothing new for 1:05");
    qd_progress_restart(&progress, 1, 90000);
    qd_progress_describe(&progress, 91000, text, sizeof text);
    assert_string_equal(text, "iteration 1/400, best FID 41.25");
}

static void slower_iterations_are_foreseen_and_then_timed_by_themselves(void **state)
{
    qd_progress progress = {5, .slower_after = 2, .slowdown = 3, .best = QD_NO_SCORE};
    char text[160];
    qd_progress_advance(&progress, 1000);
    qd_progress_describe(&progress, 1000, text, sizeof text);
    assert_string_equal(text, "iteration 1/5, 0:10 left");
    qd_progress_advance(&progress, 2000);
    qd_progress_advance(&progress, 6000);
    qd_progress_describe(&progress, 6000, text, sizeof text);
    assert_string_equal(text, "iteration 3/5, 0:08 left");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(progress_gives_the_time_left_at_the_pace_so_far),
        cmocka_unit_test(slower_iterations_are_foreseen_and_then_timed_by_themselves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
