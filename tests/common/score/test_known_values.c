/* Lipizzaner's MNIST classifier gives its known figures. Needs the shared data. */
#include "common/base/blob.h"
#include "common/formats/dataset.h"
#include "common/score/feature_accumulator.h"
#include "common/score/frechet.h"
#include "kernels/cpu/cpu.h"
#include "kernels/device/device.h"
#include "master/data/load.h"
#include "tests/support/programs.h"

#define DATA QD_SOURCE_DIR "/../shared/data"

static void load(const char *path, qd_backend *backend, qd_dataset *data)
{
    qd_config config;
    qd_digest digest;
    assert_ok(qd_config_load(&config, NULL, NULL, 0, &err));
    assert_ok(qd_path_format(&config.dataloader.path, &err, "%s", path));
    assert_ok(qd_data_load(&config, &digest, &err));
    assert_ok(qd_dataset_open(data, backend, &digest, &err));
    qd_config_release(&config);
}

static void accuracy_fid_tvd_and_a_logit_come_out(void **state)
{
    static qd_extractor extractor;
    static qd_feature_accumulator accumulator;
    qd_backend *backend = qd_cpu_open(&err);
    qd_dataset train, test;
    load(DATA "/mnist/train-images-idx3-ubyte.gz", backend, &train);
    load(DATA "/mnist/t10k-images-idx3-ubyte.gz", backend, &test);
    qd_mapping weights;
    qd_digest digest;
    assert_ok(qd_file_map(&weights, DATA "/mnist_cnn.safetensors", &err));
    assert_ok(qd_blob_store(weights.data, weights.size, &digest, &err));
    assert_ok(qd_extractor_open(&extractor, backend, &digest, test.shape, &err));
    assert_ok(qd_feature_accumulator_init(&accumulator, &extractor, NULL, &err));

    qd_moments *real = qd_feature_accumulator_new_moments(&accumulator, &err),
               *other = qd_feature_accumulator_new_moments(&accumulator, &err);
    assert_ok(real && other);
    assert_ok(qd_feature_accumulator_add_real(&accumulator, train.samples, (qd_batch_pick){0},
                                              10000, real, &err));
    int right = 0;
    for (uint32_t i = 0; i < 10000; i++) {
        double before = other->class_counts[qd_dataset_label(&test, i)];
        assert_ok(qd_feature_accumulator_add_real(&accumulator, test.samples,
                                                  (qd_batch_pick){.first = i}, 1, other, &err));
        right += other->class_counts[qd_dataset_label(&test, i)] > before;
        if (i == 0)
            assert_near(other->sums[7], 20.2657, 1e-4);
    }
    qd_reference reference;
    qd_score score;
    assert_ok(qd_reference_init(&reference, real, &err) &&
              qd_score_of(&reference, other, &score, &err));
    assert_int_equal(right, 9927);
    assert_near(score.fid, 0.5222, 5e-5);
    assert_near(score.tvd, 0.0143, 5e-5);

    free(other);
    qd_reference_release(&reference);
    qd_feature_accumulator_release(&accumulator);
    qd_extractor_release(&extractor);
    qd_mapping_release(&weights);
    qd_dataset_release(&train);
    qd_dataset_release(&test);
    qd_device_close(backend);
}

int main(void)
{
    if (!qd_is_file(DATA "/mnist_cnn.safetensors")) {
        puts("skipped: MNIST and its classifier are not in ../shared/data");
        return EXIT_SKIPPED;
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test(accuracy_fid_tvd_and_a_logit_come_out)};
    return cmocka_run_group_tests(tests, isolate, NULL);
}
