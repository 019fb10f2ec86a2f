/* What a folder of pictures gets by default, through the real programs. */
#include "common/base/rng_keys.h"
#include "master/export/image.h"
#include "tests/master/data/samples.h"
#include "tests/support/runs.h"

#include <unistd.h>

#define BRIEF                                                                                      \
    SET("trainer.n_iterations=2"), SET("master.score_sample_size=60"),                             \
        SET("trainer.params.score.score_sample_size=20"),                                          \
        SET("trainer.params.fitness.fitness_sample_size=8"), SET("report.enabled=false"),          \
        "--device", "cpu"

/* Of noise, so that no two are alike, and in four degrees of brightness. */
static void write_pictures(const char *folder, int first, int count, qd_shape shape)
{
    float values[20 * 20];
    assert_ok(qd_folder_make(folder, &err));
    for (int number = first; number < first + count; number++) {
        for (int i = 0; i < qd_shape_size(shape); i++)
            values[i] =
                (float)qd_draw_unit((qd_key){number, 1}, i) - 0.2F * (float)(1 + number % 4);
        assert_ok(qd_picture_write(scratch("%s/%d.png", folder, number), QD_IMAGE_PNG, values, 1,
                                   shape, NULL, &err));
    }
}

static int train_once(void **state)
{
    if (isolate(state) || chdir(scratch(".")))
        return 1;
    write_pictures("own/common", 0, 14, (qd_shape){1, 16, 19});
    write_pictures("own/rare", 14, 4, (qd_shape){1, 16, 19});
    run_program(0, "master",
                ARGS(BRIEF, SET("dataloader.path=own"), "--threads", "1", "--out", "first"));
    return 0;
}

static void labelled_pictures_get_the_conditional_recipe(void **state)
{
    const char *config = file_text("first/config.yml");
    const char *const *wanted = ARGS("name: residual", "conditional: true", "loss: relativistic",
                                     "cutout: true", "size: 1\n", "passes_per_iteration: 1\n");
    for (; *wanted; wanted++)
        assert_contains(config, *wanted);
    assert_contains(file_text("first/ensemble/mixture.yml"), "generator-0-0");
}

static void offline_the_run_goes_on_and_says_that_its_features_are_weak(void **state)
{
    assert_contains(file_text("first/scores.json"), "the scores are on weak features");
    assert_contains(file_text("first/scores.json"), "\"features\":\t\"classifier@");
    const char *printed = run_program(0, "master", ARGS("score", "first")).out;
    assert_contains(printed, "not the Inception FID of papers, and its features are weak");
    const char *const *named =
        ARGS("score", "first", SET("trainer.params.score.features=resnet18"));
    assert_contains(run_program(2, "master", named).err, "hf download timm/resnet18.a1_in1k");
    named = ARGS(BRIEF, SET("dataloader.path=own"), SET("network.pretrained_discriminator=true"),
                 "--out", "no");
    assert_contains(run_program(2, "master", named).err, "the discriminator needs a pretrained");
    assert_false(qd_is_folder("no"));
}

static void threads_and_a_resume_change_no_byte(void **state)
{
    run_program(0, "master",
                ARGS(BRIEF, SET("dataloader.path=own"), "--threads", "2", "--out", "second"));
    assert_true(same_networks("first", "second", 1));
    run_program(0, "master",
                ARGS(BRIEF, SET("dataloader.path=own"), SET("trainer.params.lr_schedule=constant"),
                     "--out", "whole"));
    run_program(0, "master",
                ARGS(BRIEF, SET("dataloader.path=own"), SET("trainer.params.lr_schedule=constant"),
                     SET("trainer.n_iterations=1"), "--out", "halves"));
    run_resume(0, "halves", ARGS(SET("trainer.n_iterations=2")));
    assert_true(same_networks("whole", "halves", 1));
}

static void each_kind_of_augmentation_has_its_switch(void **state)
{
    for (const char *const *kind =
             ARGS("brightness", "contrast", "translation", "cutout", "saturation");
         *kind; kind++) {
        char off[64];
        snprintf(off, sizeof off, "trainer.params.augment.%s=false", *kind);
        run_program(0, "master",
                    ARGS(BRIEF, SET("dataloader.path=own"), SET(off),
                         SET("master.calculate_score=false"), "--out", *kind));
        bool same = same_bytes("first/cell-0-0/generator-0-0.safetensors",
                               scratch("%s/cell-0-0/generator-0-0.safetensors", *kind));
        assert_int_equal(same, !kind[1]); /* grey has no saturation */
    }
    const char *const *rows = ARGS(SET("dataloader.dataset_name=circular"),
                                   SET("trainer.params.augment.cutout=true"), "--out", "no");
    assert_contains(run_program(2, "master", rows).err, "augment is for pictures");
}

static void start_from_keeps_the_network_without_classes(void **state)
{
    run_program(0, "master", ARGS(BRIEF, SET("dataloader.path=own/common"), "--out", "unlabelled"));
    run_program(0, "master",
                ARGS(BRIEF, SET("dataloader.path=own"), SET("general.start_from=unlabelled"),
                     "--out", "warm"));
    assert_contains(file_text("warm/config.yml"), "name: residual");
    assert_contains(file_text("warm/config.yml"), "conditional: false");
}

static double fid_against(const char *name, int offset)
{
    int16_t values[30][8][8];
    for (uint32_t i = 0; i < 30 * 64; i++)
        values[i / 64][i / 8 % 8][i % 8] = (int16_t)(offset + qd_draw_below((qd_key){0}, i, 1000));
    char setting[PATH_MAX];
    snprintf(setting, sizeof setting, "dataloader.path=%s",
             write_npy(name, "'descr': '<i2', 'fortran_order': False, 'shape': (30, 8, 8)", values,
                       sizeof values));
    if (!qd_is_folder("units"))
        run_program(0, "master", ARGS(BRIEF, SET(setting), SET("grid.size=1"), "--out", "units"));
    cJSON *scores =
        cJSON_Parse(run_program(0, "master", ARGS("score", "units", "--json", SET(setting))).out);
    double fid = qd_json_number(qd_json_item(scores, "results")->child, "fid");
    cJSON_Delete(scores);
    return fid;
}

static void pictures_are_scored_in_their_own_units(void **state)
{
    double own = fid_against("own.npy", -500);
    assert_true(fid_against("shifted.npy", 4500) > 2 * own);
}

static void a_run_that_starts_to_copy_hands_out_an_earlier_result(void **state)
{
    write_pictures("few", 0, 6, (qd_shape){1, 6, 6});
    run_program(0, "master",
                ARGS(BRIEF, SET("dataloader.path=few"), SET("grid.size=1"), SET("network.width=32"),
                     SET("network.loss=relativistic"), SET("trainer.params.r1_weight=0.1"),
                     SET("trainer.params.r2_weight=0.1"), SET("trainer.passes_per_iteration=300"),
                     SET("trainer.n_iterations=20"), SET("master.score_sample_size=300"), "--out",
                     "copying"));
    cJSON *scores = read_json_file("copying/scores.json");
    const cJSON *result = qd_json_item(scores, "result");
    assert_true(qd_json_number(qd_json_item(scores, "ensemble"), "copies") > 0.3);
    assert_true(qd_json_number(result, "copies") < 0.06);
    assert_true(qd_json_number(result, "iteration") < 20);
    assert_contains(file_text("copying/scores.json"), "the run copies training pictures");
    const char *const *args =
        ARGS("generate", "--mixture-source", "copying", "-o", "new", "--sample-size", "1");
    assert_contains(run_program(0, "master", args).out, qd_json_text(result, "name"));
    cJSON_Delete(scores);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(pictures_are_scored_in_their_own_units, end_programs),
        cmocka_unit_test(labelled_pictures_get_the_conditional_recipe),
        cmocka_unit_test_teardown(offline_the_run_goes_on_and_says_that_its_features_are_weak,
                                  end_programs),
        cmocka_unit_test_teardown(threads_and_a_resume_change_no_byte, end_programs),
        cmocka_unit_test_teardown(each_kind_of_augmentation_has_its_switch, end_programs),
        cmocka_unit_test_teardown(start_from_keeps_the_network_without_classes, end_programs),
        cmocka_unit_test_teardown(a_run_that_starts_to_copy_hands_out_an_earlier_result,
                                  end_programs),
    };
    return cmocka_run_group_tests(tests, train_once, NULL);
}
