/* The layer gumbel_softmax, which ends a table's generator. */
#include "tests/support/check.h"

#include "common/config/config.h"
#include "common/config/layers.h"
#include "common/graph/ops.h"
#include "common/model/serialize.h"
#include "common/net/sampler.h"
#include "kernels/device/device.h"
#include "tests/cuda_double/double.h"

/* Three levels; a free value; two levels, the last of which gates a value. */
enum { LATENT = 2, WIDTH = 7, INPUTS = LATENT + 2 * WIDTH, FREE = 3, GATE = 5, GATED = 6 };
static const float layout[WIDTH] = {0, 1, 1, 3, 0, 1, 2};
static const float bias[WIDTH] = {1, -1, 0.3F, 0.25F, 0.5F, -0.2F, -0.75F};
static const struct {
    int first, end;
} blocks[] = {{0, FREE}, {FREE + 1, GATED}};

#define HEAD "{type: gumbel_softmax, outputs: 7}"
#define LINEAR "{type: linear, outputs: 7}"

static qd_net net;

static bool build(const char *layers, qd_shape input)
{
    qd_tree_pool pool = {0};
    qd_layer_list list;
    qd_branch given = {.place = {"test", 0}};
    given.value = qd_tree_read_text(&pool, layers, "test", "layers", false, &err);
    assert_ok(given.value && qd_layers_read(&list, &given, "layers", &err));
    qd_tree_pool_release(&pool);
    return qd_net_build(&net, input, &list, &err);
}

static qd_span start(qd_arena *arena, const char *device, const char *layers)
{
    char why[256];
    assert_int_equal(setenv("QUADRILLE_CUDA_PLUGIN", CUDA_DOUBLE_PLUGIN, 1), 0);
    *arena = (qd_arena){qd_device_open(device, why, sizeof why, &err)};
    assert_ok(arena->backend && build(layers, (qd_shape){INPUTS, 1, 1}));
    net.first_bias = bias;
    net.layout = layout;
    qd_span parameters = qd_arena_take(arena, 1, net.words);
    assert_ok(qd_arena_check(arena, &err) &&
              qd_net_initialise(&net, arena->backend, parameters, (qd_key){1, 2}, &err));
    return parameters;
}

static void finish(qd_arena *arena)
{
    qd_backend *backend = arena->backend;
    qd_arena_release(arena);
    qd_device_close(backend);
}

static float *fetch(qd_arena *arena, qd_span span, size_t count)
{
    float *values = qd_arena_host(arena, count, sizeof *values);
    assert_ok(values && arena->backend->ops->download(arena->backend, values, span, count, &err));
    return values;
}

static void levels_follow_the_softmax_and_gate_their_numbers(void **state)
{
    enum { ROWS = 40000 };
    qd_arena arena;
    qd_span parameters =
        start(&arena, *state, "[{type: linear, outputs: 7, init_std: 1e-20}, " HEAD "]");
    qd_sampler sampler;
    qd_sampler_init(&sampler, &arena, &net, ROWS);
    assert_ok(qd_arena_check(&arena, &err));
    qd_sampler_draw(&sampler, parameters, (qd_key){3, 4}, ROWS);
    const float *y = fetch(&arena, sampler.samples, (size_t)ROWS * WIDTH);
    double shares[WIDTH] = {0}, both = 0;
    for (int row = 0; row < ROWS; row++, y += WIDTH) {
        assert_true(y[0] + y[1] + y[2] == 1 && y[GATE - 1] + y[GATE] == 1);
        assert_true(y[FREE] == bias[FREE] && y[GATED] == y[GATE] * bias[GATED]);
        for (int i = 0; i < WIDTH; i++)
            shares[i] += (y[i] == 1) / (double)ROWS;
        both += y[0] * y[GATE] / ROWS;
    }
    for (size_t b = 0; b < QD_COUNT(blocks); b++) {
        double total = 0;
        for (int i = blocks[b].first; i < blocks[b].end; i++)
            total += expf(bias[i]);
        for (int i = blocks[b].first; i < blocks[b].end; i++)
            assert_near(shares[i], expf(bias[i]) / total, 0.01);
    }
    assert_near(both, shares[0] * shares[GATE], 0.01);
    finish(&arena);
}

/* The row with soft levels, times dy. Its gated value stays as it is. */
static double soft_loss(const double *sums, double value, const float *dy)
{
    double loss = 0;
    for (size_t b = 0; b < QD_COUNT(blocks); b++) {
        double total = 0, weighted = 0;
        for (int i = blocks[b].first; i < blocks[b].end; i++) {
            total += exp(sums[i] / 0.7);
            weighted += exp(sums[i] / 0.7) * (dy[i] + (i == GATE ? dy[GATED] * value : 0));
        }
        loss += weighted / total;
    }
    return loss + dy[FREE] * sums[FREE];
}

static void add_row_gradient(double *want, const float *p, const float *z, const float *dy)
{
    const qd_layer_tensor *linear = net.layers[0].tensors;
    double sums[WIDTH], step = 1e-6;
    for (int i = 0; i < WIDTH; i++) {
        double a = z[LATENT + i], b = z[LATENT + WIDTH + i];
        sums[i] = p[linear[QD_BIAS].at + i] + bias[i];
        for (int k = 0; k < LATENT; k++)
            sums[i] += p[linear[QD_WEIGHT].at + (size_t)i * LATENT + k] * z[k];
        sums[i] -= i == FREE || i == GATED ? 0 : log((a * a + b * b) / 2);
    }
    double value = sums[GATED], before = soft_loss(sums, value, dy);
    for (int i = 0; i < WIDTH; i++) {
        sums[i] += step;
        double slope = (soft_loss(sums, value, dy) - before) / step;
        sums[i] -= step;
        if (i == GATED && sums[GATE] > sums[GATE - 1])
            slope = dy[i];
        want[net.layers[1].tensors[QD_BIAS].at + i] += slope;
        want[linear[QD_BIAS].at + i] += slope;
        for (int k = 0; k < LATENT; k++)
            want[linear[QD_WEIGHT].at + (size_t)i * LATENT + k] += slope * z[k];
    }
}

static void the_gradient_is_that_of_soft_levels(void **state)
{
    enum { ROWS = 40, PARAMETERS = 0, NOISE, SLOPES, GRADIENT, BINDINGS };
    qd_arena arena;
    qd_span spans[BINDINGS] = {start(&arena, *state, "[" LINEAR ", " HEAD "]")};
    qd_backend *backend = arena.backend;
    assert_ok(backend->ops->configure(backend, (qd_backend_settings){1, 1, true}, &err));
    qd_graph g = {0};
    qd_value y = qd_net_apply(
        &g, &net, (qd_net_args){PARAMETERS, QD_TRAIN, qd_input_batch(&g, NOISE, net.input)});
    qd_cotangent loss = {y, qd_input_batch(&g, SLOPES, net.output)};
    qd_output outputs[QD_MAX_TRAINED_TENSORS];
    int count = qd_net_gradient(&g, &net, PARAMETERS, &loss, 1, GRADIENT, outputs);
    qd_program program;
    qd_program_init(&program, &arena, &g, outputs, count, ROWS);
    size_t words = (size_t)ROWS * INPUTS;
    for (int i = NOISE; i < BINDINGS; i++)
        spans[i] = qd_arena_take(&arena, 1, words);
    qd_span workspace = qd_arena_take(&arena, 1, program.workspace_words);
    double *want = qd_arena_host(&arena, net.trained_words, sizeof *want);
    assert_ok(qd_arena_check(&arena, &err));
    for (int i = NOISE; i <= SLOPES; i++) /* any words serve as keys */
        backend->ops->normal(backend, 1, spans[i], qd_span_at(spans[PARAMETERS], i), words);
    qd_program_run(&program, (qd_program_args){1, ROWS, workspace, spans, 1});

    const float *p = fetch(&arena, spans[PARAMETERS], net.words);
    const float *z = fetch(&arena, spans[NOISE], words), *dy = fetch(&arena, spans[SLOPES], words);
    const float *got = fetch(&arena, spans[GRADIENT], net.trained_words);
    for (size_t row = 0; row < ROWS; row++)
        add_row_gradient(want, p, z + row * INPUTS, dy + row * WIDTH);
    for (size_t i = 0; i < net.trained_words; i++)
        assert_near(got[i], want[i], 1e-4);
    size_t at = net.layers[1].tensors[QD_LAYOUT].at;
    assert_true(at >= net.trained_words);
    assert_memory_equal(p + at, layout, sizeof layout);
    finish(&arena);
}

static void a_file_keeps_the_head(void **state)
{
    static const char *const lists[] = {"[" LINEAR ", " HEAD "]",
                                        "[{type: linear, outputs: 7, from: input}, " HEAD "]"};
    for (int branched = 0; branched < 2; branched++) {
        qd_arena arena;
        qd_span parameters = start(&arena, "cpu", lists[branched]);
        qd_bytes bytes = {0};
        qd_tensors file;
        qd_model model;
        const char *path = scratch("head.safetensors");
        assert_ok(qd_network_encode(&bytes, "generator", &net, net.output, "{\"kind\":\"bytes\"}",
                                    arena.backend, parameters, &err) &&
                  qd_tensors_parse(&file, bytes.data, bytes.size, &err) &&
                  qd_file_write(path, bytes.data, bytes.size, &err) &&
                  qd_model_load_generator(&model, arena.backend, path, &err));
        assert_string_equal(qd_tensors_text(&file, "quadrille_format"), "2");
        assert_int_equal(qd_tensors_text(&file, "graph") != NULL, branched);
        assert_ok(qd_tensors_need(&file, &(qd_tensor){"1.layout", QD_F32, 1, {WIDTH}}, &err));
        assert_int_equal(model.net.input.channels, INPUTS);
        assert_int_equal(model.net.layers[0].in.channels, LATENT);
        assert_int_equal(qd_net_latent(&model.net).channels, LATENT);
        assert_memory_equal(fetch(&arena, model.parameters, net.words),
                            fetch(&arena, parameters, net.words), net.words * sizeof(float));
        qd_model_release(&model);
        qd_tensors_release(&file);
        qd_bytes_release(&bytes);
        finish(&arena);
    }
}

static void a_misplaced_head_is_refused(void **state)
{
    const qd_shape row = {INPUTS, 1, 1};
    assert_fails(build("[" LINEAR ", " HEAD ", tanh]", row), QD_BAD_INPUT, "must be the last");
    assert_fails(build("[" LINEAR ", " HEAD "]", (qd_shape){2 * WIDTH, 1, 1}), QD_BAD_INPUT,
                 "a row of over 14 values");
    assert_fails(build("[" LINEAR ", " HEAD "]", (qd_shape){INPUTS, 2, 2}), QD_BAD_INPUT, "a row");
    assert_fails(build("[{type: linear, outputs: 6}, " HEAD "]", row), QD_BAD_INPUT,
                 "its 7 outputs");
    assert_fails(build("[" LINEAR ", gumbel_softmax]", row), QD_BAD_INPUT, "its 0 outputs");
    static qd_config config;
    const char *path = scratch_file("head.yml", "network: {generator: [linear, gumbel_softmax]}");
    assert_fails(qd_config_load(&config, path, NULL, 0, &err), QD_BAD_INPUT, "by itself");
    qd_config_release(&config);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(levels_follow_the_softmax_and_gate_their_numbers, "cpu"),
        cmocka_unit_test_prestate(levels_follow_the_softmax_and_gate_their_numbers, "cuda"),
        cmocka_unit_test_prestate(the_gradient_is_that_of_soft_levels, "cpu"),
        cmocka_unit_test_prestate(the_gradient_is_that_of_soft_levels, "cuda"),
        cmocka_unit_test(a_file_keeps_the_head),
        cmocka_unit_test(a_misplaced_head_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
