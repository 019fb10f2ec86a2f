#include "master/report/population_csv.h"
#include "tests/master/report/fixture.h"

static void assert_row(const qd_history *history, int iteration, const char *name, float a, float b,
                       float c)
{
    const float *values = qd_history_at(history, iteration, name);
    assert_near(values[0], a, 0);
    assert_near(values[1], b, 0);
    assert_near(values[2], c, 0);
}

static void columns_are_found_by_name_however_the_file_was_saved(void **state)
{
    qd_run_summary run;
    assert_ok(
        read_run(&run, write_run("saved", RING, INTERRUPTED,
                                 "\xEF\xBB\xBF\"FID\",loss_kind,cell,Iteration,Why?,\r\n"
                                 "3,bce,cell-0-0,1,2nd try,\r\n\r\n2e0,1st,\"cell-0-1\",1,,\r\n"
                                 "1,bce,cell-0-2,1,,")));
    assert_row(&run.history, 1, "fid", 3, 2, 1);
    assert_true(isnan(qd_history_at(&run.history, 1, "loss_kind")[0]));
    assert_true(isnan(qd_history_at(&run.history, 1, "absent")[2]));
    assert_true(isnan(qd_history_at(&run.history, 2, "fid")[0]));
    qd_run_summary_release(&run);
}

static void a_growing_file_gives_its_whole_iterations(void **state)
{
    static const char whole[] = HEADER FIRST SECOND;
    for (size_t size = 0; size < sizeof whole; size++) {
        char part[sizeof whole] = "";
        qd_run_summary run;
        memcpy(part, whole, size);
        assert_ok(read_run(&run, write_run("growing", RING, INTERRUPTED, part)));
        assert_int_equal(run.history.iterations,
                         (size >= strlen(HEADER FIRST) - 1) + (size >= strlen(whole) - 1));
        qd_run_summary_release(&run);
    }
}

static void rows_may_be_absent_repeated_or_out_of_order(void **state)
{
    qd_run_summary run;
    assert_ok(read_run(&run, write_run("gaps", RING, INTERRUPTED,
                                       "iteration,cell,fid\n4,cell-0-2,3\n4,cell-0-0,1\n,,\n"
                                       "1,cell-0-1,7\n4,cell-0-1,2\n1,cell-0-1,7\n")));
    assert_int_equal(run.history.iterations, 4);
    assert_int_equal(run.history.rows, 4);
    assert_row(&run.history, 4, "fid", 1, 2, 3);
    assert_near(qd_history_at(&run.history, 1, "fid")[1], 7, 0);
    assert_true(isnan(qd_history_at(&run.history, 1, "fid")[0]));
    assert_int_equal(qd_lowest_cell(qd_history_at(&run.history, 2, "fid"), 3), -1);
    assert_ok(qd_population_csv_write(&run, &err));
    qd_run_summary_release(&run);
}

static void faults_are_named(void **state)
{
    static const char *const cases[][4] = {
        {RING, INTERRUPTED, "iteration;cell\n", "with commas between them"},
        {RING, INTERRUPTED, "iteration,cell,fid\n1,cell-0-0,(0.5)\n", "'(0.5)' is no plain number"},
        {RING, INTERRUPTED, "iteration,fid\n", "must name the columns"},
        {RING, INTERRUPTED, "iteration,cell\nmy note,\n", "row 2: 'my note' is no iteration"},
        {RING, INTERRUPTED, "iteration,cell\n2000000000,cell-0-0\n", "lies far beyond"},
        {RING, INTERRUPTED, "iteration,cell\n1,cell-0-3\n", "'cell-0-3' is no cell"},
        {RING, INTERRUPTED, "iteration,cell\n1,cell-0-0,7\n", "expected 2 fields, found 3"},
        {RING, INTERRUPTED, "iteration,cell,fid\n1,cell-0-0,\"1,5\"\n", "'1,5' is no plain number"},
        {RING, INTERRUPTED, "iteration,cell,format\n1,cell-0-0,2\n", "reads format 1, not '2'"},
        {RING, "{\"format\": 2}", HEADER, "upgrade Quadrille"},
        {RING, "{\"format\": 1}", HEADER, "the run's state"},
        {"grid: {size: auto}", INTERRUPTED, HEADER, "grid.size"},
    };
    for (size_t i = 0; i < QD_COUNT(cases); i++) {
        qd_run_summary run;
        assert_fails(read_run(&run, write_run("bad", cases[i][0], cases[i][1], cases[i][2])),
                     QD_BAD_INPUT, cases[i][3]);
        qd_run_summary_release(&run);
    }
}

static void origins_follow_the_offspring_that_stayed(void **state)
{
    qd_run_summary run;
    assert_ok(read_run(&run, write_run("lineage", RING, INTERRUPTED, HEADER FIRST SECOND)));
    assert_row(&run.history, 1, "generator_origin", 0, 1, 1);
    assert_row(&run.history, 2, "generator_origin", 1, 0, 1);
    assert_row(&run.history, 2, "discriminator_origin", 0, 0, 0);
    qd_run_summary_release(&run);
}

static void tables_hold_the_fittest_and_the_last(void **state)
{
    qd_run_summary run;
    assert_ok(read_run(&run, write_run("tables", RING, FINISHED_WITH("5"), HEADER FIRST SECOND)));
    assert_ok(qd_population_csv_write(&run, &err));
    assert_string_equal(
        file_text(scratch("tables/best.csv")),
        "iteration,role,cell,fitness,loss,learning_rate,parent,origin,cell_fid,format\n"
        "1,generator,cell-0-1,0.25,,,cell-0-1,cell-0-1,,1\n"
        "1,discriminator,cell-0-1,1.25,,,cell-0-0,cell-0-0,,1\n"
        "2,generator,cell-0-0,0.125,,,cell-0-2,cell-0-1,30,1\n"
        "2,discriminator,cell-0-0,1,,,cell-0-0,cell-0-0,30,1\n");
    const char *population = file_text(scratch("tables/population.csv"));
    assert_contains(population, "\n2,generator,cell-0-1,0.5,,,cell-0-0,cell-0-0,10,1,1,"
                                "cell-0-1/generator-0-1.safetensors,1\n");
    assert_contains(population, ",20,1,0,cell-0-2/generator-0-2.safetensors,1\n");
    assert_contains(population, ",20,1,,cell-0-2/discriminator-0-2.safetensors,1\n");
    qd_run_summary_release(&run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(columns_are_found_by_name_however_the_file_was_saved),
        cmocka_unit_test(a_growing_file_gives_its_whole_iterations),
        cmocka_unit_test(rows_may_be_absent_repeated_or_out_of_order),
        cmocka_unit_test(faults_are_named),
        cmocka_unit_test(origins_follow_the_offspring_that_stayed),
        cmocka_unit_test(tables_hold_the_fittest_and_the_last),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
