#include "common/base/blob.h"
#include "tests/support/programs.h"

#include <sys/time.h>
#include <time.h>

static qd_digest store_aged(char filler, int hours)
{
    static char data[400000];
    qd_digest digest;
    memset(data, filler, sizeof data);
    assert_ok(qd_blob_store(data, sizeof data, &digest, &err));
    struct timeval then = {time(NULL) - (time_t)hours * 3600, 0};
    utimes(scratch("cache/blobs/%s", digest.text), (struct timeval[]){then, then});
    return digest;
}

static bool is_cached(qd_digest digest)
{
    return qd_is_file(scratch("cache/blobs/%s", digest.text));
}

static void the_least_recently_used_go_unless_they_are_in_use(void **state)
{
    qd_mapping mapping;
    qd_digest mapped = store_aged('m', 0);
    assert_ok(qd_blob_map(&mapping, &mapped, &err));
    store_aged('m', 9);
    qd_digest old = store_aged('a', 3), asked_for = store_aged('b', 5), newer = store_aged('c', 2);
    assert_true(qd_blob_present(&asked_for));
    setenv(QD_CACHE_LIMIT_VARIABLE, "2", 1);
    qd_digest fifth = store_aged('d', 1);
    assert_true(is_cached(old));
    store_aged('e', 0);
    assert_true(!is_cached(old) && is_cached(mapped) && is_cached(asked_for) && is_cached(newer));
    assert_true(mapping.data[0] == 'm' && mapping.data[mapping.size - 1] == 'm');

    qd_mapping_release(&mapping);
    setenv(QD_CACHE_LIMIT_VARIABLE, "0", 1);
    assert_true(is_cached(store_aged('f', 0)));
    assert_false(is_cached(mapped) || is_cached(newer) || is_cached(fifth));
    setenv(QD_CACHE_LIMIT_VARIABLE, "lots", 1);
    assert_fails(qd_blob_store("x", 1, &old, &err), QD_BAD_INPUT, QD_CACHE_LIMIT_VARIABLE);
    unsetenv(QD_CACHE_LIMIT_VARIABLE);
}

static void a_blob_that_the_disk_cannot_hold_is_refused_unread(void **state)
{
    qd_digest digest = qd_digest_of("", 0);
    assert_fails(qd_blob_receive(&digest, (size_t)1 << 62, NULL, NULL, &err), QD_FAILED, "no room");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_least_recently_used_go_unless_they_are_in_use),
        cmocka_unit_test(a_blob_that_the_disk_cannot_hold_is_refused_unread),
    };
    return cmocka_run_group_tests(tests, isolate, NULL);
}
