/* Which samples training draws. */
#include "tests/client/train/rig.h"

#include "client/train/step_rules.h"

enum { COUNT = 10, ROWS = 5, PASSES = 40 };

#define LAYERS "[{type: embedding, outputs: 2}, {type: concat, from: [input, 0]}, linear]"
#define CONDITIONAL "network: {generator: " LAYERS ", discriminator: " LAYERS "}\n"
#define PASSES_OF_FIVES "dataloader.batch_size: 5\ntrainer.passes_per_iteration: 40\n"

/* Sample i is the number i, of class i mod 7: so three classes have two samples, and four one. */
static void draw_iteration(const char *yaml, int *drawn)
{
    static const float values[COUNT] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9};
    rig *r = rig_with_classes("cpu", yaml, (qd_shape){1, 1, 1}, values, COUNT, 7);
    qd_backend *backend = r->context.backend;
    qd_arena arena = {.backend = backend};
    qd_span pick = qd_arena_take(&arena, 1, QD_WORDS(qd_batch_pick));
    qd_span batch = qd_arena_take(&arena, 1, 2 * ROWS);
    assert_int_equal(r->context.workload.steps, PASSES * COUNT / ROWS);
    for (int step = 0; step < r->context.workload.steps; step++) {
        qd_batch_pick planned = qd_training_batch(&r->context, 0, 1, step);
        backend->ops->upload(backend, pick, &planned, QD_WORDS(planned));
        backend->ops->load_batch(backend, 1, batch, r->context.samples, pick, ROWS);
        backend->ops->load_batch(backend, 1, qd_span_at(batch, ROWS), r->context.labels, pick,
                                 ROWS);
        float *got = rig_download(r, batch, 2 * ROWS);
        for (int row = 0; row < ROWS; row++) {
            assert_near(got[ROWS + row], (int)got[row] % 7, 0);
            *drawn++ = (int)got[row];
        }
        free(got);
    }
    qd_arena_release(&arena);
    rig_free(r);
}

static void each_pass_has_every_sample_in_a_new_order(void **state)
{
    int drawn[PASSES][COUNT], repeats = 0;
    draw_iteration(CONDITIONAL PASSES_OF_FIVES "trainer.params.oversampling: 0", *drawn);
    for (int pass = 0; pass < PASSES; pass++) {
        int seen = 0;
        for (int i = 0; i < COUNT; i++)
            seen |= 1 << drawn[pass][i];
        assert_int_equal(seen, (1 << COUNT) - 1);
        repeats += memcmp(drawn[pass], drawn[0], sizeof *drawn) == 0;
    }
    assert_int_equal(repeats, 1);
}

static void rare_classes_are_drawn_as_often_as_common_ones(void **state)
{
    int drawn[PASSES * COUNT] = {0}, counts[7] = {0};
    draw_iteration(CONDITIONAL PASSES_OF_FIVES, drawn);
    for (int i = 0; i < PASSES * COUNT; i++)
        counts[drawn[i] % 7]++;
    for (int label = 0; label < 7; label++)
        assert_near(counts[label], PASSES * COUNT / 7.0, 11); /* their shares would give 40 or 80 */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_pass_has_every_sample_in_a_new_order),
        cmocka_unit_test(rare_classes_are_drawn_as_often_as_common_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
