/* The watchdog, with the time passed in, and the addresses that a client vouches for. */
#include "tests/support/programs.h"

#include "client/http/own_address.h"
#include "client/watchdog.h"
#include "common/protocol/protocol.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static void touch(const char *path, time_t when)
{
    const struct timespec times[] = {{when, 0}, {when, 0}};
    assert_int_equal(utimensat(AT_FDCWD, path, times, 0), 0);
}

static void a_file_must_keep_changing(void **state)
{
    qd_watchdog watchdog = {scratch_file("lifeline", ""), 10};
    assert_true(qd_watchdog_holds(&watchdog, 1000));
    assert_true(qd_watchdog_holds(&watchdog, 11000));
    touch(watchdog.path, 5); /* the master's clock may say anything */
    assert_true(qd_watchdog_holds(&watchdog, 20000));
    assert_true(qd_watchdog_holds(&watchdog, 30000));
    assert_false(qd_watchdog_holds(&watchdog, 31000));
    touch(watchdog.path, 6);
    assert_true(qd_watchdog_holds(&watchdog, 32000));
    assert_int_equal(unlink(watchdog.path), 0);
    assert_false(qd_watchdog_holds(&watchdog, 33000));
    assert_true(qd_watchdog_holds(&(qd_watchdog){0}, INT32_MAX));
}

static void input_must_keep_coming(void **state)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(dup2(ends[0], STDIN_FILENO), STDIN_FILENO);
    qd_watchdog watchdog = {"-", 10};
    assert_true(qd_watchdog_holds(&watchdog, 10000));
    assert_false(qd_watchdog_holds(&watchdog, 10001));
    assert_int_equal(write(ends[1], "\n", 1), 1);
    assert_true(qd_watchdog_holds(&watchdog, 20000));
    close(ends[1]);
    assert_false(qd_watchdog_holds(&watchdog, 20001));
}

static void only_addresses_of_the_socket_are_its_own(void **state)
{
    assert_true(qd_address_is_own("10.0.0.5:5000", "10.0.0.5", 5000, "10.0.0.9"));
    assert_false(qd_address_is_own("10.0.0.6:5000", "10.0.0.5", 5000, "10.0.0.6"));
    assert_false(qd_address_is_own("10.0.0.5:5001", "10.0.0.5", 5000, "10.0.0.9"));
    assert_true(qd_address_is_own("127.0.0.7:5000", "0.0.0.0", 5000, "127.0.0.1"));
    assert_false(qd_address_is_own("127.0.0.1:5000", "0.0.0.0", 5000, "10.0.0.9"));
    assert_false(qd_address_is_own("240.1.2.3:5000", "0.0.0.0", 5000, "10.0.0.9"));
    assert_false(qd_address_is_own("localhost:5000", "0.0.0.0", 5000, "127.0.0.1"));
}

static void a_client_proves_only_its_own_address(void **state)
{
    program client = start_client(ARGS("--token-file", scratch_file("token", "secret")));
    char path[512];
    snprintf(path, sizeof path, "/hello?nonce=n&at=%s", client.address.text);
    cJSON *own = get_json(&client, path),
          *other = get_json(&client, "/hello?nonce=n&at=127.0.0.1:1");
    qd_digest proof =
        qd_address_proof(&(qd_token){"secret"}, "n", qd_json_text(own, "id"), client.address.text);
    assert_non_null(qd_json_text(own, "place_proof"));
    assert_string_equal(qd_json_text(own, "place_proof"), proof.text);
    assert_null(qd_json_text(other, "place_proof"));
    cJSON_Delete(own);
    cJSON_Delete(other);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_must_keep_changing),
        cmocka_unit_test(input_must_keep_coming),
        cmocka_unit_test(only_addresses_of_the_socket_are_its_own),
        cmocka_unit_test_teardown(a_client_proves_only_its_own_address, end_programs),
    };
    return cmocka_run_group_tests(tests, isolate, NULL);
}
