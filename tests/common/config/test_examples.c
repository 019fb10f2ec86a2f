/* The files in configs/. */
#include "tests/common/config/loading.h"

#include <ftw.h>

static int loaded;

static int load_example(const char *path, const struct stat *info, int type, struct FTW *walk)
{
    const char *ending = strrchr(path, '.');
    if (type == FTW_F && ending && (!strcmp(ending, ".yml") || !strcmp(ending, ".yaml"))) {
        assert_ok(load_path(path, NULL, 0));
        loaded++;
    }
    return 0;
}

static void every_example_loads(void **state)
{
    nftw(QD_SOURCE_DIR "/configs", load_example, 8, 0);
    check(loaded, "configs/ holds no example");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_example_loads)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
