/* Neighbours that fetch a version at the same time cost one copy of it. */
#include "client/http/snapshot_cache.h"
#include "tests/support/check.h"

static void a_version_is_encoded_once_and_no_other_gets_its_bytes(void **state)
{
    static const qd_context context;
    qd_version *version = qd_version_new(&context, 0, 1, &err);
    qd_bytes own = {0};
    assert_ok(version && qd_version_encode(version, true, &own, &err));
    qd_parcel *first = qd_parcel_hold(version, &err), *second = qd_parcel_hold(version, &err);
    assert_ok(first && second);
    assert_ptr_equal(qd_parcel_bytes(first), qd_parcel_bytes(second));
    qd_parcel_drop(first);
    qd_version_drop(version);

    /* As in a later deployment: the same cell and iteration, and likely the same address. */
    version = qd_version_new(&context, 0, 1, &err);
    assert_ok(version && (first = qd_parcel_hold(version, &err)));
    assert_ptr_not_equal(qd_parcel_bytes(first), qd_parcel_bytes(second));
    assert_int_equal(qd_parcel_bytes(second)->size, own.size);
    assert_memory_equal(qd_parcel_bytes(second)->data, own.data, own.size);
    qd_parcel_drop(first);
    qd_parcel_drop(second);
    qd_version_drop(version);
    qd_bytes_release(&own);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_version_is_encoded_once_and_no_other_gets_its_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
