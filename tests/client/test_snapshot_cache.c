/* Neighbours that fetch a snapshot at the same time cost one copy of it. */
#include "client/http/snapshot_cache.h"
#include "tests/support/check.h"

static void a_snapshot_is_encoded_once_and_no_other_gets_its_bytes(void **state)
{
    static const qd_context context;
    qd_snapshot *snapshot = qd_snapshot_new(&context, 0, 1, &err);
    qd_bytes own = {0};
    assert_ok(snapshot && qd_snapshot_encode(snapshot, true, &own, &err));
    qd_encoded_snapshot *first = qd_encoded_snapshot_hold(snapshot, &err),
                        *second = qd_encoded_snapshot_hold(snapshot, &err);
    assert_ok(first && second);
    assert_ptr_equal(qd_encoded_snapshot_bytes(first), qd_encoded_snapshot_bytes(second));
    qd_encoded_snapshot_drop(first);
    qd_snapshot_drop(snapshot);

    /* As in a later deployment: the same cell and iteration, and likely the same address. */
    snapshot = qd_snapshot_new(&context, 0, 1, &err);
    assert_ok(snapshot && (first = qd_encoded_snapshot_hold(snapshot, &err)));
    assert_ptr_not_equal(qd_encoded_snapshot_bytes(first), qd_encoded_snapshot_bytes(second));
    assert_int_equal(qd_encoded_snapshot_bytes(second)->size, own.size);
    assert_memory_equal(qd_encoded_snapshot_bytes(second)->data, own.data, own.size);
    qd_encoded_snapshot_drop(first);
    qd_encoded_snapshot_drop(second);
    qd_snapshot_drop(snapshot);
    qd_bytes_release(&own);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_snapshot_is_encoded_once_and_no_other_gets_its_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
