/* Lipizzaner's own files, which are not part of this repository. */
#include "tests/common/config/loading.h"

#include <glob.h>

#define FOLDER QD_SOURCE_DIR "/../shared/data/lipizzaner-configs"

static void the_mnist_files_load_unchanged(void **state)
{
    assert_ok(load_path(FOLDER "/quickstart/mnist.yml", NULL, 0));
    assert_int_equal(config.trainer.name, QD_TRAINER_LIPIZZANER_GAN);
    assert_int_equal(config.trainer.n_iterations, 5);
    assert_int_equal(config.dataloader.batch_size, 400);

    assert_ok(load_path(FOLDER "/lipizzaner-gan/mnist.yml", NULL, 0));
    assert_int_equal(config.distribution.client_node_count, 1);
    assert_int_equal(config.distribution.client_nodes[0].last_port, 5003);
}

static void every_file_loads(void **state)
{
    glob_t files;
    assert_int_equal(glob(FOLDER "/*/*.yml", 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        const char *path = files.gl_pathv[i];
        if (strstr(path, "/gradient-free/"))
            assert_refused(load_path(path, NULL, 0), "gradient-free/general.yml: No such file");
        else if (!strstr(path, "/general.yml"))
            assert_ok(load_path(path, NULL, 0));
    }
    globfree(&files);
}

int main(void)
{
    if (!qd_is_folder(FOLDER)) {
        puts("skipped: " FOLDER " is absent");
        return EXIT_SKIPPED;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_mnist_files_load_unchanged),
        cmocka_unit_test(every_file_loads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
