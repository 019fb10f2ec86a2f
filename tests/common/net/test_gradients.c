/* Gradients of random networks, to first and second order, against finite differences. */
#include "tests/support/check.h"

#include "common/base/rng_keys.h"
#include "common/graph/op_table.h"
#include "common/graph/ops.h"
#include "common/net/penalty.h"
#include "kernels/device/device.h"
#include "tests/cuda_double/double.h"

/* Programs are made for more rows than they get. */
enum { LISTS = 300, MEMBERS = 2, ROWS = 3, MOST_ROWS = 4, MOST_VALUES = 300, CLASSES = 3 };

static qd_key dice;
static uint32_t throws;

static int roll(int lowest, int highest)
{
    return lowest + qd_draw_below(dice, throws++, highest - lowest + 1);
}

/* Without the head, which is last: a straight-through gradient is no slope. See test_head.c.
 * Nor the pretrained features before it, which are an input. */
static int type_count(void)
{
    int count = 0;
    while (qd_layer_types[count].name)
        count++;
    assert_true(qd_layer_types[count - 1].is_head);
    assert_string_equal(qd_layer_types[count - 2].name, "pretrained_features");
    return count - 2;
}

static qd_layer_spec random_layer(qd_shape in, int position)
{
    /* A third come from the first types, which have weights. */
    const qd_layer_type *type = &qd_layer_types[roll(0, roll(0, 2) ? type_count() - 1 : 4)];
    qd_layer_spec spec = {type, .classes = CLASSES, .slope = 0.3, .rate = 0.3};
    spec.outputs = roll(1, 5);
    spec.kernel = roll(1, 4);
    spec.stride = roll(1, 3);
    spec.scale = spec.steps = roll(1, 3);
    spec.shape[0] = roll(1, 3);
    spec.shape[1] = qd_shape_size(in) / spec.shape[0];
    spec.shape[2] = roll(0, 1);
    spec.no_bias = !roll(0, 3);
    spec.spectral_norm = type->options & QD_HAS_WEIGHT_OPTIONS && !roll(0, 3);
    if (type->options & QD_HAS_PADDING)
        spec.padding = roll(0, 1) ? 0 : roll(1, 3);
    if (type->options & QD_HAS_OUTPUT_PADDING)
        spec.output_padding = roll(0, spec.stride - 1);
    spec.from_count = type->sources == QD_SEVERAL_SOURCES ? roll(2, 3)
                      : type->sources == QD_ONE_SOURCE    ? !roll(0, 7)
                                                          : 0;
    for (int i = 0; i < spec.from_count; i++)
        spec.from[i].position = i == 1 ? position - 1 : roll(QD_NETWORK_INPUT, position - 1);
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
    for (int wanted = roll(1, 8); list.count < wanted || !works;) {
        list.layers[list.count] = random_layer(reached, list.count);
        list.count++;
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

enum { PARAMETERS, INPUT, LABELS, KEYS, OUTPUT_SLOPES, SLOPES, RESULT, BINDINGS };

/* The loss is the product of SLOPES with one of these. The gradients are for OUTPUT_SLOPES. */
typedef enum {
    OUTPUT = 1,
    INPUT_GRADIENT,
    WEIGHT_GRADIENT,  /* of the first layer */
    AUGMENTED_OUTPUT, /* of an input that has had every kind */
    REGROUPED_OUTPUT  /* with batches parted and joined before and after the network */
} observable;

enum { REGROUPED_BATCHES = 3 };

typedef struct {
    qd_arena arena;
    const qd_net *net;
    observable what;
    int batches;
    qd_span bindings[BINDINGS];
    qd_program forward;
    array observed, slopes;
    uint64_t *differentiated; /* a bit for each operation whose gradient rule has been used */
} trial;

static qd_value observe(qd_graph *g, const trial *t, qd_net_args args)
{
    /* One batch is used twice, and one not at all. */
    if (t->what == REGROUPED_OUTPUT)
        args.x = qd_join_batches(g, qd_batches(g, args.x, 1, 1), qd_batches(g, args.x, 0, 2));
    if (t->what == AUGMENTED_OUTPUT)
        args.x = qd_augment(g, args.x, args.keys, 0, 2 * QD_CUTOUT - 1, 0.8F);
    qd_value y = qd_net_apply(g, t->net, args);
    if (t->what == OUTPUT || t->what == AUGMENTED_OUTPUT)
        return y;
    if (t->what == REGROUPED_OUTPUT)
        return qd_join_batches(g, qd_batches(g, y, 1, 2), qd_batches(g, y, 0, 1));
    qd_cotangent output = {y, qd_input(g, OUTPUT_SLOPES, 0, qd_extent_of(g, y))};
    qd_output gradients[QD_MAX_TRAINED_TENSORS];
    if (t->what == WEIGHT_GRADIENT)
        qd_net_gradient(g, t->net, PARAMETERS, &output, 1, RESULT, gradients);
    else
        qd_gradients(g, &output, 1, &args.x, 1, &gradients[0].value);
    return gradients[0].value;
}

/* The gradient with respect to the binding PARAMETERS or INPUT, or for RESULT the observed value.
 */
static qd_program program_for(trial *t, int wanted)
{
    qd_graph graph = {0}, *g = &graph;
    qd_net_args args = {PARAMETERS, QD_TRAIN_FROZEN,
                        qd_input(g, INPUT, 0, (qd_extent){t->net->input, t->batches}),
                        qd_input(g, LABELS, 0, (qd_extent){QD_LABEL_SHAPE, t->batches}),
                        qd_input(g, KEYS, 0, (qd_extent){.fixed = QD_WORDS(qd_key)})};
    qd_value y = observe(g, t, args);
    bool *needed = qd_graph_ancestors(g, y);
    assert_non_null(needed);
    for (qd_value value = 1; value <= y; value++)
        *t->differentiated |= (uint64_t)needed[value] << qd_graph_node(g, value).op;
    free(needed);
    qd_cotangent loss = {y, qd_input(g, SLOPES, 0, qd_extent_of(g, y))};
    qd_output outputs[QD_MAX_TRAINED_TENSORS] = {{y, RESULT}};
    int count = 1;
    if (wanted == PARAMETERS)
        count = qd_net_gradient(g, t->net, PARAMETERS, &loss, 1, RESULT, outputs);
    else if (wanted == INPUT)
        qd_gradients(g, &loss, 1, &args.x, 1, &outputs[0].value);
    qd_program program;
    qd_program_init(&program, &t->arena, g, outputs, count, MOST_ROWS);
    assert_ok(qd_arena_check(&t->arena, &err));
    return program;
}

/* On a workspace of NaNs, so that nothing can rely on what it holds. */
static void run(trial *t, const qd_program *program, array result)
{
    qd_arena arena = {.backend = t->arena.backend};
    qd_span workspace = qd_arena_take(&arena, MEMBERS, program->workspace_words + 1), none = {0};
    assert_ok(qd_arena_check(&arena, &err));
    arena.backend->ops->elementwise(arena.backend, MEMBERS, workspace, none, none,
                                    program->workspace_words + 1, (qd_arithmetic){QD_FILLED, NAN});
    t->bindings[RESULT] = result.span;
    qd_program_run(program, (qd_program_args){MEMBERS, ROWS, workspace, t->bindings});
    qd_arena_release(&arena);
}

static double loss_at(trial *t, array varied, array direction, double distance)
{
    qd_backend *backend = t->arena.backend;
    float *moved = qd_arena_host(&t->arena, varied.words, sizeof *moved);
    assert_ok(moved);
    for (size_t i = 0; i < varied.words; i++)
        moved[i] = (float)(varied.host[i] + distance * direction.host[i]);
    backend->ops->upload(backend, varied.span, moved, varied.words);
    run(t, &t->forward, t->observed);
    backend->ops->upload(backend, varied.span, varied.host, varied.words);
    return dot(backend, t->observed, t->slopes);
}

/* Long steps cross corners and short ones drown in rounding, so any length may agree. */
static bool slope_agrees(trial *t, int binding, array varied, array direction)
{
    array gradient = array_in(&t->arena, varied.span.stride);
    qd_program backward = program_for(t, binding);
    run(t, &backward, gradient);
    double claimed = dot(t->arena.backend, gradient, direction);
    for (int halvings = 6; halvings < 19; halvings++) {
        double step = ldexp(1, -halvings);
        double rise = loss_at(t, varied, direction, step) - loss_at(t, varied, direction, -step);
        if (fabs(rise / (2 * step) - claimed) <= 0.01 * (fabs(claimed) + 0.1))
            return true;
    }
    return false;
}

/* A batch of one class would leave batch norm nothing but rounding errors to scale up. */
static qd_span mixed_labels(qd_arena *arena, size_t count)
{
    array labels = array_in(arena, count);
    for (size_t i = 0; i < labels.words; i++)
        labels.host[i] = (float)(i % CLASSES);
    arena->backend->ops->upload(arena->backend, labels.span, labels.host, labels.words);
    return labels.span;
}

static bool gradients_agree(qd_backend *backend, const qd_net *net, observable what,
                            uint64_t *differentiated)
{
    trial t = {{backend},
               net,
               what,
               what == REGROUPED_OUTPUT ? REGROUPED_BATCHES : roll(1, 2),
               .differentiated = differentiated};
    size_t rows = (size_t)ROWS * t.batches;
    size_t inputs = rows * qd_shape_size(net->input), outputs = rows * qd_shape_size(net->output);
    array parameters = array_in(&t.arena, net->words), input = random_array(&t.arena, inputs);
    array direction = random_array(&t.arena, net->words);
    size_t observed = what == INPUT_GRADIENT ? inputs
                      : what == WEIGHT_GRADIENT
                          ? (size_t)qd_tensor_values(&net->layers[0].tensors[QD_WEIGHT])
                          : outputs;
    t.observed = array_in(&t.arena, observed);
    t.slopes = random_array(&t.arena, observed);
    t.bindings[PARAMETERS] = parameters.span;
    t.bindings[INPUT] = input.span;
    t.bindings[LABELS] = mixed_labels(&t.arena, rows);
    t.bindings[KEYS] = random_array(&t.arena, QD_WORDS(qd_key)).span;
    t.bindings[OUTPUT_SLOPES] = random_array(&t.arena, outputs).span;
    t.bindings[SLOPES] = t.slopes.span;
    t.forward = program_for(&t, RESULT);
    for (int member = 0; member < MEMBERS; member++) {
        assert_ok(qd_net_initialise(net, backend, qd_span_from(parameters.span, member),
                                    qd_key_derive(dice, member, 0, 0), &err));
        memset(direction.host + member * direction.span.stride + net->trained_words, 0,
               (net->words - net->trained_words) * sizeof(float));
    }
    fetch(backend, parameters);

    bool agree = slope_agrees(&t, PARAMETERS, parameters, direction) &&
                 slope_agrees(&t, INPUT, input, random_array(&t.arena, inputs));
    qd_arena_release(&t.arena);
    return agree;
}

/* The rules that no list of layers uses. */
static void check_other_rules(qd_backend *backend, uint64_t *differentiated)
{
    static const char *const firsts[] = {"linear", "convolution", "transposed_convolution"};
    for (uint32_t i = 0; i < QD_COUNT(firsts); i++) {
        qd_layer_list list = {
            3,
            {{qd_layer_type_named(firsts[i]), .outputs = 3, .kernel = 3, .stride = 2, .padding = 1},
             {qd_layer_type_named("tanh")},
             {qd_layer_type_named("linear"), .outputs = 2}}};
        qd_net net;
        dice = (qd_key){i, 2};
        throws = 0;
        assert_ok(qd_net_build(&net, (qd_shape){2, 9, 8}, &list, &err));
        check(gradients_agree(backend, &net, WEIGHT_GRADIENT, differentiated),
              "the weights' gradient of %s has a wrong gradient", firsts[i]);
        check(gradients_agree(backend, &net, REGROUPED_OUTPUT, differentiated),
              "regrouped batches have a wrong gradient");
        check(gradients_agree(backend, &net, AUGMENTED_OUTPUT, differentiated),
              "augmentation has a wrong gradient");
    }
}

/* A penalty allows a max_pool that no weights come after, but the input's gradient passes it. */
static bool has_second_order(const qd_net *net)
{
    for (int i = 0; i < net->count; i++)
        if (qd_layer_is(&net->layers[i].spec, "max_pool"))
            return false;
    return qd_gradient_penalty_check(net, &err);
}

static void check_lists_on(const char *device)
{
    char why[256];
    qd_backend *backend = qd_device_open(device, why, sizeof why, &err);
    assert_ok(backend && backend->ops->configure(backend, (qd_backend_settings){1, 1, true}, &err));
    uint64_t differentiated = 0, types[2] = {0};
    for (uint32_t seed = 0; seed < LISTS; seed++) {
        qd_net net;
        dice = (qd_key){seed, 1};
        throws = 0;
        build_randomly(&net);
        for (int order = 1; order <= 1 + has_second_order(&net); order++) {
            check(gradients_agree(backend, &net, order == 1 ? OUTPUT : INPUT_GRADIENT,
                                  &differentiated),
                  "list %u has a wrong gradient of order %d", seed, order);
            for (int i = 0; i < net.count; i++)
                types[order - 1] |= (uint64_t)1 << (net.layers[i].spec.type - qd_layer_types);
        }
    }
    for (int i = 0; i < type_count(); i++) {
        const char *name = qd_layer_types[i].name;
        check(types[0] >> i & 1 && (types[1] >> i & 1 || strstr("batch_norm max_pool lstm", name)),
              "no list checked %s", name);
    }
    check_other_rules(backend, &differentiated);
    /* Every rule but the head's. */
    for (int op = 0; op < QD_OP_COUNT; op++)
        check(!qd_ops[op].gradient || op == QD_OP_GUMBEL_SOFTMAX || differentiated >> op & 1,
              "nothing checked the gradient of %s", qd_op_name(op));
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
