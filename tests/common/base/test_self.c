/* A sweep starts its own program for each trial, perhaps days after a rebuild replaced it. */
#include "tests/support/check.h"

#include <spawn.h>
#include <sys/stat.h>
#include <unistd.h>

static bool finds_itself_once_replaced(const char *path)
{
    qd_path found;
    return qd_file_write(path, "new", 3, &err) && qd_path_of_self(&found, &err) &&
           qd_is_file(found.text) && strcmp(file_text(found.text), "new") == 0;
}

static void a_replaced_program_names_its_successor(void **state)
{
    qd_path self;
    const char *copy = scratch("copy");
    const char *const arguments[] = {copy, "replace", NULL};
    pid_t child = 0;
    assert_ok(qd_path_of_self(&self, &err) && qd_file_copy(self.text, copy, &err));
    assert_int_equal(chmod(copy, 0700), 0);
    assert_int_equal(posix_spawn(&child, copy, NULL, NULL, (char **)arguments, environ), 0);
    assert_int_equal(await_child(child), 0);
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "replace") == 0)
        return !finds_itself_once_replaced(argv[0]);
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_replaced_program_names_its_successor)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
