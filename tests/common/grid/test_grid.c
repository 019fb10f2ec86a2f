#include "common/grid/grid.h"
#include "common/grid/workload.h"
#include "tests/support/check.h"

static qd_grid torus(int side, int radius)
{
    return (qd_grid){side, side, side * side, radius};
}

static bool is_near(qd_grid grid, int cell, int other)
{
    qd_neighbourhood near = qd_grid_neighbourhood(grid, cell);
    for (int i = 0; i < near.count; i++)
        if (near.cells[i] == other)
            return true;
    return false;
}

static void neighbourhoods_have_no_duplicates(void **state)
{
    static const int sizes[] = {1, 3, 5, 5};
    for (int side = 1; side <= 4; side++)
        assert_int_equal(qd_grid_neighbourhood(torus(side, 1), 0).count, sizes[side - 1]);
    assert_memory_equal(qd_grid_neighbourhood(torus(4, 1), 1).cells, ((int[]){0, 1, 2, 5, 13}),
                        5 * sizeof(int));
    assert_memory_equal(qd_grid_neighbourhood((qd_grid){1, 7, 7, 2}, 6).cells,
                        ((int[]){0, 1, 4, 5, 6}), 5 * sizeof(int));
    assert_int_equal(qd_grid_neighbourhood(torus(5, 0), 7).count, 1);
    assert_int_equal(qd_grid_neighbourhood(torus(9, QD_MAX_RADIUS), 7).count, QD_MAX_NEIGHBOURHOOD);
    assert_string_equal(qd_grid_label(torus(4, 1), "cell", 6).text, "cell-1-2");
}

static void being_neighbours_is_mutual(void **state)
{
    for (int side = 1; side <= 6; side++)
        for (int radius = 0; radius <= 3; radius++)
            for (int a = 0; a < side * side; a++)
                for (int b = 0; b <= a; b++)
                    assert_int_equal(is_near(torus(side, radius), a, b),
                                     a == b || is_near(torus(side, radius), b, a));
}

static void deals_are_even_and_compact(void **state)
{
    int owners[64];
    for (int side = 1; side <= 8; side++) {
        for (int clients = 1; clients <= side * side; clients++) {
            int held[64] = {0}, fair = side * side / clients;
            qd_grid_deal(torus(side, 1), clients, owners);
            for (int cell = 0; cell < side * side; cell++)
                held[owners[cell]]++;
            for (int client = 0; client < clients; client++)
                assert_in_range(held[client], fair, fair + 1);
        }
    }
    qd_grid_deal(torus(8, 1), 4, owners);
    for (int cell = 0; cell < 64; cell++)
        assert_int_equal(owners[cell], cell / 32 * 2 + cell % 8 / 4);
}

static void a_pass_covers_all_the_data(void **state)
{
    static qd_config config = {
        .dataloader = {.use_batch = true, .batch_size = 100, .sampling_ratio = 1}};
    assert_int_equal(qd_workload_of(&config, 250).steps, 3);
    assert_int_equal(qd_workload_of(&config, 7).rows, 7);
    config.dataloader.n_batches = 2;
    assert_int_equal(qd_workload_of(&config, 250).steps, 2);
    config.dataloader.use_batch = false;
    assert_int_equal(qd_workload_of(&config, 250).rows, 250);
    assert_int_equal(qd_workload_of(&config, 250).steps, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(neighbourhoods_have_no_duplicates),
        cmocka_unit_test(being_neighbours_is_mutual),
        cmocka_unit_test(deals_are_even_and_compact),
        cmocka_unit_test(a_pass_covers_all_the_data),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
