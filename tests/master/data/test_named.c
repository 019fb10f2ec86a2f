/* The named sets: generated, the user's copy, or downloaded from a server on loopback. */
#include "tests/master/data/loading.h"
#include "tests/master/data/samples.h"

#include "master/data/download.h"
#include "master/export/image.h"

#include <civetweb.h>
#include <dirent.h>
#include <spawn.h>

static struct mg_context *server;
static char address[64];

static int serve(void **state)
{
    scratch_file("served/a.txt", "abc");
    server = mg_start(NULL, NULL,
                      ARGS("listening_ports", "127.0.0.1:0", "num_threads", "1", "document_root",
                           scratch("served")));
    struct mg_server_port port;
    if (!server || mg_get_server_ports(server, 1, &port) != 1)
        return 1;
    snprintf(address, sizeof address, "http://127.0.0.1:%d", port.port);
    return set_up_loading(state) || setenv("QUADRILLE_DATA_MIRROR", address, 1);
}

static int stop_serving(void **state)
{
    mg_stop(server);
    return end_loading(state);
}

static int files_in(const char *folder)
{
    DIR *listing = opendir(folder);
    check(listing, "cannot list %s", folder);
    int count = 0;
    for (struct dirent *entry; (entry = readdir(listing));)
        count += entry->d_name[0] != '.';
    closedir(listing);
    return count;
}

static void a_download_is_checked_and_happens_once(void **state)
{
    const char *folder = scratch("fetched");
    qd_remote_file file = {"a.txt",
                           "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad", 3};
    static const char *const wrong[] = {"abd", "ab", "abcd"};
    for (size_t i = 0; i < QD_COUNT(wrong); i++) {
        scratch_file("served/a.txt", wrong[i]);
        assert_rejected(qd_download(address, file, folder, &err), "checksum");
        assert_int_equal(files_in(folder), 0);
    }
    scratch_file("served/a.txt", "abc");
    assert_ok(qd_download(address, file, folder, &err));
    assert_string_equal(file_text(scratch("fetched/a.txt")), "abc");
    assert_int_equal(unlink(scratch("served/a.txt")), 0);
    assert_ok(qd_download(address, file, folder, &err));
    assert_rejected(qd_download(address, file, scratch("other"), &err), "404");
}

static void a_set_that_cannot_be_had_says_what_to_put_where(void **state)
{
    scratch_file("served/mnist/train-labels-idx1-ubyte.gz", "a login page");
    assert_rejected(load_with(NULL, "dataset_name: mnist"), "checksum");
    assert_contains(err.message, scratch("output/data/MNIST/raw"));
    assert_int_equal(files_in(scratch("output/data/MNIST/raw")), 0);
    assert_rejected(load_with(NULL, "dataset_name: cifar"), "Put cifar-10-binary.tar.gz");
    assert_rejected(load_with(NULL, "dataset_name: celeba"), "data/celeba/img_align_celeba");
    assert_rejected(load_with(NULL, "dataset_name: network_traffic"), "network_capture.npy");
    assert_rejected(load_with(NULL, "dataset_name: mooc_file"), "dataloader.file_name");
}

static void cifars_archive_is_unpacked(void **state)
{
    write_cifar("packed/cifar-10-batches-bin/data_batch_1.bin", 0, 2);
    write_cifar("packed/cifar-10-batches-bin/data_batch_2.bin", 2, 3);
    const char *archive = scratch_file("output/data/cifar-10-binary.tar.gz", "no archive");
    assert_rejected(load_with(NULL, "dataset_name: cifar"), "unpacking");
    pid_t tar = 0;
    assert_int_equal(posix_spawnp(&tar, "tar", NULL, NULL,
                                  (char **)ARGS("tar", "czf", archive, "-C", scratch("packed"),
                                                "cifar-10-batches-bin"),
                                  environ),
                     0);
    check(await_child(tar) == 0, "tar failed");
    assert_ok(load_with(NULL, "dataset_name: cifar, image_size: 32"));
    assert_int_equal(data.samples.count, 5);
    assert_int_equal(byte_at(4 * CIFAR_IMAGE_BYTES), 40);
}

static void users_copies_are_read(void **state)
{
    static const float values[3 * 11 * 9] = {0};
    assert_ok(
        qd_picture_write(scratch_file("output/data/img_align_celeba/img_align_celeba/1.jpg", ""),
                         QD_IMAGE_JPG, values, 1, (qd_shape){3, 11, 9}, false, &err));
    assert_ok(load_with(NULL, "dataset_name: celeba"));
    assert_shape(3, 64, 64);
    write_npy("output/data/network_data/network_capture.npy",
              "'descr': '<f4', 'fortran_order': False, 'shape': (2, 30, 4)", values, sizeof values);
    assert_ok(load_with(NULL, "dataset_name: network_traffic"));
    assert_shape(1, 30, 4, true);
    char settings[PATH_MAX + 64];
    snprintf(settings, sizeof settings, "dataset_name: mooc_file, file_name: '%s'",
             scratch_file("grades.csv", "1,2,3\n4,5,6\n"));
    assert_ok(load_with(NULL, settings));
    assert_shape(3, 1, 1);
}

static void point_sets_are_drawn_from_their_modes(void **state)
{
    for (int circle = 0; circle < 2; circle++) {
        assert_ok(load_with(NULL, circle ? "dataset_name: circular" : "dataset_name: grid"));
        assert_int_equal(data.samples.count, 50000);
        assert_int_equal(scaling.mode_count, circle ? 11 : 36);
        int total = 0;
        for (int mode = 0; mode < scaling.mode_count; mode++) {
            double x = scaling.modes[mode][0], y = scaling.modes[mode][1];
            int hits = 0;
            for (int i = 0; i < 5000; i++)
                hits += hypot(decoded(i, 0) - x, decoded(i, 1) - y) < 1e-5;
            total += hits;
            assert_near(hits / 5000.0, circle ? (1 + !mode) / 12.0 : 1 / 36.0, 0.015);
            assert_near(circle ? hypot(x, y) - 4 : remainder(x + 2, 0.8), 0, 1e-9);
        }
        assert_int_equal(total, 5000);
    }
}

static double covariance(int a, int b, double mean_a, double mean_b)
{
    double sum = 0;
    for (uint32_t i = 0; i < data.samples.count; i++)
        sum += (decoded(i, a) - mean_a) * (decoded(i, b) - mean_b);
    return sum / data.samples.count;
}

static void normal_sets_have_their_moments(void **state)
{
    assert_ok(load_with(NULL, "dataset_name: mooc"));
    assert_int_equal(data.samples.count, 200);
    const double means[] = {90, 500, 70},
                 expected[3][3] = {{20, -10, 0}, {-10, 20, 10}, {0, 10, 20}};
    for (int a = 0; a < 3; a++)
        for (int b = 0; b < 3; b++)
            assert_near(covariance(a, b, means[a], means[b]), expected[a][b], 4.5);
    assert_true(scaling.columns[0].max <= 100);

    assert_ok(load_with(NULL, "dataset_name: gaussian"));
    assert_shape(1000, 1, 1);
    assert_int_equal(data.samples.count, 10000);
    assert_near(covariance(999, 999, 0, 0), 1, 0.05);
    assert_near(covariance(0, 1, 0, 0), 0, 0.04);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_download_is_checked_and_happens_once),
        cmocka_unit_test(a_set_that_cannot_be_had_says_what_to_put_where),
        cmocka_unit_test(cifars_archive_is_unpacked),
        cmocka_unit_test(users_copies_are_read),
        cmocka_unit_test(point_sets_are_drawn_from_their_modes),
        cmocka_unit_test(normal_sets_have_their_moments),
    };
    return cmocka_run_group_tests(tests, serve, stop_serving);
}
