/* Lipizzaner's own config files, which are not part of this repository, on stand-in data. */
#include "tests/master/data/samples.h"
#include "tests/support/programs.h"

#include "master/export/image.h"

#include <glob.h>

#define FOLDER QD_SOURCE_DIR "/../shared/data/lipizzaner-configs"

enum { SAMPLES = 12, CONFIGS = 22 };

static void write_stand_ins(void)
{
    static float noise[SAMPLES * 28 * 28];
    for (size_t i = 0; i < QD_COUNT(noise); i++)
        noise[i] = sinf((float)(i * i % 1009));
    qd_bytes idx = {0};
    qd_bytes_append(&idx, (uint8_t[]){0, 0, 8, 3, 0, 0, 0, SAMPLES, 0, 0, 0, 28, 0, 0, 0, 28}, 16);
    for (size_t i = 0; i < QD_COUNT(noise); i++)
        qd_bytes_append(&idx, &(uint8_t){qd_picture_byte(noise[i])}, 1);
    assert_ok(qd_file_write(scratch_file("output/data/MNIST/raw/train-images-idx3-ubyte", ""),
                            idx.data, idx.size, &err));
    qd_bytes_release(&idx);
    write_cifar("output/data/cifar-10-batches-bin/data_batch_1.bin", 0, SAMPLES);
    assert_ok(qd_folder_make(scratch("output/data/img_align_celeba"), &err));
    for (int i = 0; i < SAMPLES; i++)
        assert_ok(qd_picture_write(scratch("output/data/img_align_celeba/%d.jpg", i), QD_IMAGE_JPG,
                                   noise + 100 * i, 1, (qd_shape){3, 22, 18}, false, &err));
    write_npy("output/data/network_data/network_capture.npy",
              "'descr': '<f4', 'fortran_order': False, 'shape': (12, 30, 4)", noise,
              sizeof(float) * SAMPLES * 30 * 4);
}

/* The gradient-free ones include a general.yml that is not beside them. */
static const char *with_its_include(const char *path)
{
    if (!strstr(path, "/gradient-free/"))
        return path;
    assert_contains(run_program(2, "master", ARGS("-f", path, "--check")).err, "general.yml");
    scratch_file("whole/general.yml", file_text(FOLDER "/general.yml"));
    return scratch_file("whole/config.yml", file_text(path));
}

static void check_and_train(const char *path, const char *out)
{
    run_program(0, "master", ARGS("-f", path, "--check"));
    char output[PATH_MAX + 32];
    snprintf(output, sizeof output, "general.output_dir='%s'", scratch("output"));
    /* Each cell costs ten sheets, so only the quick starts keep their four. */
    const char *text = file_text(path);
    bool one_cell = !strstr(path, "/quickstart") || strstr(path, "ensemble");
    run_program(0, "master",
                ARGS("-f", path, "--local", "--device=cpu", "--out", out, "--set", output,
                     "--set=trainer.n_iterations=1", one_cell ? "--set=grid.size=1" : "--threads=2",
                     "--set=network.width=4",
                     "--set=dataloader={batch_size: 4, n_batches: 2, labels: none}",
                     "--set=trainer.params.fitness.fitness_sample_size=4",
                     "--set=trainer.params.score.score_sample_size=12",
                     "--set=master.score_sample_size=12",
                     strstr(text, "optimize_mixture")
                         ? "--set=trainer.params.optimize_mixture.es_score_sample_size=12"
                         : NULL));
    char scores[PATH_MAX];
    snprintf(scores, sizeof scores, "%s/scores.json", out);
    cJSON *json = read_json_file(scores);
    assert_string_equal(qd_json_text(json, "state"), "finished");
    assert_near(qd_json_number(json, "iterations"), 1, 0);
    cJSON_Delete(json);
}

static void every_file_passes_its_check_and_trains(void **state)
{
    write_stand_ins();
    glob_t found;
    assert_int_equal(glob(FOLDER "/*/*.yml", 0, NULL, &found), 0);
    int trained = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        if (strstr(found.gl_pathv[i], "/general.yml"))
            continue;
        print_message("%s\n", found.gl_pathv[i] + sizeof FOLDER);
        check_and_train(with_its_include(found.gl_pathv[i]), scratch("run-%d", trained++));
    }
    globfree(&found);
    assert_int_equal(trained, CONFIGS);
}

int main(void)
{
    if (!qd_is_folder(FOLDER)) {
        puts("skipped: " FOLDER " is absent");
        return EXIT_SKIPPED;
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_file_passes_its_check_and_trains)};
    return cmocka_run_group_tests(tests, isolate, end_programs);
}
