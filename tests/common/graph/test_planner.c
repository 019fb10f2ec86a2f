/* What the planner prunes, fuses and shares, and that no value is lost to it. */
#include "tests/support/check.h"

#include "common/graph/ops.h"
#include "common/graph/program.h"
#include "kernels/cpu/cpu.h"
#include "kernels/device/device.h"

enum { ROWS = 4, WIDTH = 8, WORDS = ROWS * WIDTH };
enum { X, BIAS, FIRST, SECOND, BINDINGS };

static qd_graph graph;
static qd_value x;
static float given[WORDS], got[BINDINGS][2 * WORDS];

static int start(void **state)
{
    graph = (qd_graph){0};
    x = qd_input_batch(&graph, X, (qd_shape){WIDTH, 1, 1});
    for (int i = 0; i < WORDS; i++)
        given[i] = (float)i - 9;
    return 0;
}

typedef struct {
    int operations, copies;
    size_t workspace_words;
} cost;

/* The bias is x's first row. */
static cost run(qd_value first, qd_value second)
{
    qd_arena arena = {.backend = qd_cpu_open(&err)};
    qd_backend *backend = arena.backend;
    qd_program program;
    qd_span bindings[BINDINGS];
    qd_program_init(&program, &arena, &graph, (qd_output[]){{first, FIRST}, {second, SECOND}},
                    second ? 2 : 1, ROWS);
    for (int i = 0; i < BINDINGS; i++)
        bindings[i] = qd_arena_take(&arena, 1, 2 * (size_t)WORDS);
    qd_span workspace = qd_arena_take(&arena, 1, program.workspace_words);
    assert_ok(qd_arena_check(&arena, &err));
    backend->ops->upload(backend, bindings[X], given, WORDS);
    backend->ops->upload(backend, bindings[BIAS], given, WIDTH);
    qd_program_run(&program, (qd_program_args){1, ROWS, workspace, bindings});
    for (int i = 0; i < BINDINGS; i++)
        assert_ok(backend->ops->download(backend, got[i], bindings[i], 2 * (size_t)WORDS, &err));
    assert_memory_equal(got[X], given, sizeof given);
    cost spent = {.workspace_words = program.workspace_words};
    for (qd_value value = 1; value <= program.count; value++) {
        spent.operations += program.plan[value].value.binding != QD_NOWHERE &&
                            program.nodes[value].op > QD_OP_BATCHES;
        spent.copies += program.plan[value].copies;
    }
    qd_arena_release(&arena);
    qd_device_close(backend);
    return spent;
}

static qd_value biased(qd_value value)
{
    return qd_add_bias(&graph, value, qd_input(&graph, BIAS, 0, (qd_extent){.fixed = WIDTH}));
}

static void a_chain_runs_in_its_output_with_the_bias_fused(void **state)
{
    qd_softmax(&graph, x); /* nothing needs it */
    cost spent = run(qd_activate(&graph, biased(qd_scale(&graph, x, 2)), QD_RELU, 0), 0);
    assert_int_equal(spent.operations, 2);
    assert_int_equal(spent.copies, 0);
    assert_int_equal(spent.workspace_words, 0);
    for (int i = 0; i < WORDS; i++)
        assert_near(got[FIRST][i], fmax(2 * given[i] + given[i % WIDTH], 0), 0);
}

static void a_value_that_is_read_again_is_not_overwritten(void **state)
{
    qd_value skipped = biased(qd_scale(&graph, x, 2));
    run(qd_add(&graph, qd_activate(&graph, skipped, QD_RELU, 0), skipped),
        qd_activate(&graph, x, QD_RELU, 0));
    for (int i = 0; i < WORDS; i++) {
        double before = 2 * given[i] + given[i % WIDTH];
        assert_near(got[FIRST][i], fmax(before, 0) + before, 0);
        assert_near(got[SECOND][i], fmax(given[i], 0), 0);
    }
}

static void a_long_chain_needs_two_buffers(void **state)
{
    qd_value value = x;
    for (int i = 0; i < 20; i++)
        value = qd_softmax(&graph, value);
    assert_int_equal(run(value, 0).workspace_words, 2 * WORDS);
}

static void joined_batches_and_repeated_outputs_keep_their_values(void **state)
{
    qd_value doubled = qd_scale(&graph, x, 2);
    qd_value joined = qd_join_batches(&graph, doubled, doubled);
    run(qd_scale(&graph, joined, 3), doubled);
    for (int i = 0; i < 2 * WORDS; i++) {
        assert_near(got[FIRST][i], 6 * given[i % WORDS], 0);
        assert_near(got[SECOND][i], i < WORDS ? 2 * given[i] : 0, 0);
    }
}

static void a_gradient_without_a_rule_is_refused_by_name(void **state)
{
    qd_value dx, pooled = qd_max_pool(&graph, x, 1, 1, qd_shape_of(&graph, x));
    qd_gradients(&graph, &(qd_cotangent){pooled, x}, 1, &x, 1, &dx);
    assert_ok(qd_graph_check(&graph, &err));
    qd_gradients(&graph, &(qd_cotangent){dx, x}, 1, &x, 1, &dx);
    assert_fails(qd_graph_check(&graph, &err), QD_BAD_INPUT, "max_pool_dx has no gradient");
    qd_graph_release(&graph);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_chain_runs_in_its_output_with_the_bias_fused, start),
        cmocka_unit_test_setup(a_value_that_is_read_again_is_not_overwritten, start),
        cmocka_unit_test_setup(a_long_chain_needs_two_buffers, start),
        cmocka_unit_test_setup(joined_batches_and_repeated_outputs_keep_their_values, start),
        cmocka_unit_test_setup(a_gradient_without_a_rule_is_refused_by_name, start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
