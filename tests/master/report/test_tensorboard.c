/* How the file grows. .ci/checks/report.sh has TensorBoard read what is in it. */
#include "master/report/tensorboard.h"
#include "tests/master/report/fixture.h"

#include <unistd.h>

#define EVENTS "%s/tensorboard/events.out.tfevents.0.quadrille"

/* Updates the run's file, and returns its records: V for the version, S and the step for a summary,
 * R and the step for a start or restart. */
static const char *update(const char *name, const char *metrics)
{
    static char outline[256];
    qd_run_summary run;
    qd_mapping file;
    assert_ok(read_run(&run, write_run(name, RING, INTERRUPTED, metrics)));
    assert_ok(qd_tensorboard_update(&run, &(qd_tensorboard_images){0}, &err));
    qd_run_summary_release(&run);
    assert_ok(qd_file_map(&file, scratch(EVENTS, name), &err));
    char *end = outline;
    for (size_t at = 0, size = 0; at < file.size; at += size + 16) {
        uint32_t checksum = 0;
        memcpy(&size, file.data + at, 8);
        assert_true(at + size + 16 <= file.size);
        const char *event = file.data + at + 12;
        memcpy(&checksum, event + size, 4);
        assert_int_equal(checksum, qd_tensorboard_checksum(event, size));
        int field = event[11] >> 3;
        end += field == 3 ? sprintf(end, "V")
                          : sprintf(end, " %c%d", field == 5 ? 'S' : 'R', event[10]);
    }
    qd_mapping_release(&file);
    return outline;
}

static void the_checksum_has_its_known_value(void **state)
{
    assert_int_equal(qd_tensorboard_checksum("123456789", 9), 0xC78AB0E5);
}

static void each_iteration_is_added_once(void **state)
{
    assert_string_equal(update("grown", HEADER), "V R0");
    assert_string_equal(update("grown", HEADER FIRST), "V R0 S1");
    assert_string_equal(update("grown", HEADER FIRST SECOND), "V R0 S1 S2");
    assert_string_equal(update("grown", HEADER FIRST SECOND), "V R0 S1 S2");
}

static void steps_that_were_cut_or_changed_are_cancelled(void **state)
{
    char changed[] = HEADER FIRST SECOND;
    *strstr(changed, "30,") = '4';
    update("cut", HEADER FIRST SECOND);
    assert_string_equal(update("cut", HEADER FIRST), "V R0 S1 S2 R2");
    assert_string_equal(update("cut", HEADER FIRST SECOND), "V R0 S1 S2 R2 S2");
    assert_string_equal(update("cut", changed), "V R0 S1 S2 R2 S2 R2 S2");
    assert_string_equal(update("cut", changed), "V R0 S1 S2 R2 S2 R2 S2");
}

static void a_torn_record_is_written_again(void **state)
{
    for (off_t size = 0; size < 2000; size += 97) {
        update("torn", HEADER FIRST SECOND);
        assert_int_equal(truncate(scratch(EVENTS, "torn"), size), 0);
        assert_string_equal(update("torn", HEADER FIRST SECOND), "V R0 S1 S2");
    }
}

/* Takes out the second record, which the first release did not write. */
static void drop_first_start(const char *name)
{
    qd_mapping file;
    qd_bytes rest = {0};
    size_t version = 0, start = 0;
    assert_ok(qd_file_map(&file, scratch(EVENTS, name), &err));
    memcpy(&version, file.data, 8);
    memcpy(&start, file.data + version + 16, 8);
    qd_bytes_append(&rest, file.data, version + 16);
    qd_bytes_append(&rest, file.data + version + start + 32, file.size - version - start - 32);
    qd_mapping_release(&file);
    assert_ok(qd_file_write(scratch(EVENTS, name), rest.data, rest.size, &err));
    qd_bytes_release(&rest);
}

static void a_restart_that_is_a_files_first_start_is_repeated(void **state)
{
    update("old", HEADER FIRST SECOND);
    drop_first_start("old");
    assert_string_equal(update("old", HEADER FIRST SECOND), "V S1 S2");
    assert_string_equal(update("old", HEADER FIRST), "V S1 S2 R2 R2");
    assert_string_equal(update("old", HEADER FIRST SECOND), "V S1 S2 R2 R2 S2");

    update("doubled", HEADER FIRST SECOND);
    update("doubled", HEADER FIRST);
    update("doubled", HEADER FIRST SECOND);
    drop_first_start("doubled");
    for (int i = 0; i < 2; i++)
        assert_string_equal(update("doubled", HEADER FIRST SECOND), "V S1 S2 R2 S2 R2 S2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_checksum_has_its_known_value),
        cmocka_unit_test(each_iteration_is_added_once),
        cmocka_unit_test(steps_that_were_cut_or_changed_are_cancelled),
        cmocka_unit_test(a_torn_record_is_written_again),
        cmocka_unit_test(a_restart_that_is_a_files_first_start_is_repeated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
