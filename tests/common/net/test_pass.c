/* Passes through random layer lists, against finite differences. */
#include "tests/support/check.h"

#include "common/base/rng_keys.h"
#include "common/net/pass.h"
#include "kernels/device/device.h"
#include "tests/cuda_double/double.h"

/* The pass is made for more rows than it gets. */
enum { LISTS = 150, MEMBERS = 2, ROWS = 6, MOST_ROWS = 7, MOST_VALUES = 300 };

static qd_key dice;
static uint32_t throws;

static int roll(int lowest, int highest)
{
    return lowest + qd_draw_below(dice, throws++, highest - lowest + 1);
}

static qd_layer_spec random_layer(qd_shape in)
{
    /* Half of them come from the kinds that have parameters. */
    qd_layer_spec spec = {.kind = roll(0, roll(0, 1) ? QD_LAYER_LSTM : QD_LAYER_KIND_COUNT - 1)};
    spec.outputs = roll(1, 5);
    spec.kernel = roll(1, 4);
    spec.stride = roll(1, 3);
    spec.scale = spec.steps = roll(1, 3);
    spec.slope = spec.rate = 0.3;
    spec.shape[0] = roll(1, 3);
    spec.shape[1] = qd_shape_size(in) / spec.shape[0];
    spec.shape[2] = roll(0, 1);
    if (spec.kind <= QD_LAYER_TRANSPOSED_CONVOLUTION) {
        spec.padding = roll(0, 1) ? 0 : roll(1, 3);
        spec.no_bias = !roll(0, 3);
        spec.spectral_norm = !roll(0, 3);
    }
    if (spec.kind == QD_LAYER_TRANSPOSED_CONVOLUTION)
        spec.output_padding = roll(0, spec.stride - 1);
    return spec;
}

static void build_randomly(qd_net *net)
{
    qd_layer_list list = {0};
    qd_shape input = {roll(1, 3), 1, 1, !roll(0, 3)};
    input.channels = input.sequence ? 1 : input.channels;
    input.height = roll(1, 6);
    input.width = roll(1, 6);
    qd_shape reached = input;
    bool works = false;
    for (int wanted = roll(1, 6); list.count < wanted || !works;) {
        list.layers[list.count++] = random_layer(reached);
        bool built = qd_net_build(net, input, &list, &err);
        if (net->count < list.count || qd_shape_size(net->output) > MOST_VALUES) {
            list.count--;
            continue;
        }
        reached = net->output;
        works = built;
    }
}

/* An array of each member, on both sides. */
typedef struct {
    qd_span span;
    float *host;
    size_t words;
} array;

static array array_in(qd_arena *arena, size_t count)
{
    qd_span span = qd_arena_take(arena, MEMBERS, count);
    size_t words = MEMBERS * span.stride;
    array a = {span, qd_arena_host(arena, words, sizeof(float)), words};
    assert_ok(qd_arena_check(arena, &err));
    return a;
}

static array random_array(qd_arena *arena, size_t count)
{
    array a = array_in(arena, count);
    for (size_t i = 0; i < a.words; i++, throws++)
        a.host[i] = i % a.span.stride < count ? 2 * (float)qd_draw_unit(dice, throws) - 1 : 0;
    arena->backend->ops->upload(arena->backend, a.span, a.host, a.words);
    return a;
}

static void fetch(qd_backend *backend, array a)
{
    assert_ok(backend->ops->download(backend, a.host, a.span, a.words, &err));
}

static double dot(qd_backend *backend, array on_device, array on_host)
{
    double sum = 0;
    fetch(backend, on_device);
    for (size_t i = 0; i < on_device.words; i++)
        sum += (double)on_device.host[i] * on_host.host[i];
    return sum;
}

/* The loss is the output's product with `slopes`. */
typedef struct {
    qd_arena arena;
    qd_pass pass;
    qd_flow flow;
    array output, slopes;
} trial;

static double loss_at(trial *t, array varied, array direction, double distance)
{
    qd_backend *backend = t->arena.backend;
    float *moved = qd_arena_host(&t->arena, varied.words, sizeof *moved);
    assert_ok(moved);
    for (size_t i = 0; i < varied.words; i++)
        moved[i] = (float)(varied.host[i] + distance * direction.host[i]);
    backend->ops->upload(backend, varied.span, moved, varied.words);
    qd_pass_forward(&t->pass, t->flow);
    backend->ops->upload(backend, varied.span, varied.host, varied.words);
    return dot(backend, t->output, t->slopes);
}

/* Long steps cross corners and short ones drown in rounding, so any length may agree. */
static bool slope_agrees(trial *t, array varied, array gradient, array direction)
{
    double claimed = dot(t->arena.backend, gradient, direction);
    for (int halvings = 6; halvings < 17; halvings++) {
        double step = ldexp(1, -halvings);
        double rise = loss_at(t, varied, direction, step) - loss_at(t, varied, direction, -step);
        if (fabs(rise / (2 * step) - claimed) <= 0.01 * (fabs(claimed) + 0.1))
            return true;
    }
    return false;
}

static void differentiate(trial *t, qd_span dparameters, qd_span dinput)
{
    qd_backend *backend = t->arena.backend;
    backend->ops->upload(backend, t->slopes.span, t->slopes.host, t->slopes.words);
    qd_pass_forward(&t->pass, t->flow);
    qd_pass_backward(&t->pass, t->flow, t->slopes.span, dparameters, dinput);
}

static bool gradients_agree(qd_backend *backend, const qd_net *net)
{
    trial t = {.arena.backend = backend};
    size_t inputs = (size_t)ROWS * qd_shape_size(net->input);
    size_t outputs = (size_t)ROWS * qd_shape_size(net->output);
    array parameters = array_in(&t.arena, net->words), input = random_array(&t.arena, inputs);
    array dparameters = array_in(&t.arena, net->words), dinput = array_in(&t.arena, inputs);
    array direction = random_array(&t.arena, net->words);
    qd_pass_init(&t.pass, &t.arena, net, MEMBERS, MOST_ROWS, true);
    t.output = array_in(&t.arena, outputs);
    t.slopes = random_array(&t.arena, outputs);
    qd_span keys = random_array(&t.arena, QD_WORDS(qd_key)).span;
    t.flow = (qd_flow){MEMBERS, ROWS, parameters.span, input.span, t.output.span, QD_TRAIN_FROZEN,
                       1,       keys};
    t.flow.batches = roll(1, QD_MAX_BATCHES);
    for (int member = 0; member < MEMBERS; member++) {
        assert_ok(qd_net_initialise(net, backend, qd_span_from(parameters.span, member),
                                    qd_key_derive(dice, member, 0, 0), &err));
        memset(direction.host + member * direction.span.stride + net->trained_words, 0,
               (net->words - net->trained_words) * sizeof(float));
    }
    fetch(backend, parameters);

    differentiate(&t, dparameters.span, (qd_span){0});
    differentiate(&t, (qd_span){0}, dinput.span);
    bool agree = slope_agrees(&t, parameters, dparameters, direction) &&
                 slope_agrees(&t, input, dinput, random_array(&t.arena, inputs));
    qd_arena_release(&t.arena);
    return agree;
}

static void check_lists_on(const char *device)
{
    char why[256];
    qd_backend *backend = qd_device_open(device, why, sizeof why, &err);
    assert_ok(backend && backend->ops->configure(backend, (qd_backend_settings){1, 1, true}, &err));
    unsigned kinds = 0;
    for (uint32_t seed = 0; seed < LISTS; seed++) {
        qd_net net;
        dice = (qd_key){seed, 1};
        throws = 0;
        build_randomly(&net);
        for (int i = 0; i < net.count; i++)
            kinds |= 1U << net.layers[i].spec.kind;
        check(gradients_agree(backend, &net), "list %u has a wrong gradient", seed);
    }
    assert_int_equal(kinds, (1U << QD_LAYER_KIND_COUNT) - 1);
    qd_device_close(backend);
}

static void any_list_has_the_right_gradients_on_the_cpu(void **state)
{
    check_lists_on("cpu");
}

static void any_list_has_the_right_gradients_on_the_cuda_double(void **state)
{
    assert_int_equal(setenv("QUADRILLE_CUDA_PLUGIN", CUDA_DOUBLE_PLUGIN, 1), 0);
    check_lists_on("cuda");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_list_has_the_right_gradients_on_the_cpu),
        cmocka_unit_test(any_list_has_the_right_gradients_on_the_cuda_double),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
