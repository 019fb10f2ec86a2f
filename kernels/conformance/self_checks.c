#include "kernels/conformance/self_checks.h"

#include "kernels/conformance/reference.h"

#include <math.h>
#include <string.h>

bool qd_check_philox(qd_error *err)
{
    /* The philox4x32-10 rows of Random123's kat_vectors. */
    static const struct {
        uint32_t counter[4], key[2], answer[4];
    } known[] = {
        {{0, 0, 0, 0}, {0, 0}, {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}},
        {{0xffffffff, 0xffffffff, 0xffffffff, 0xffffffff},
         {0xffffffff, 0xffffffff},
         {0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}},
        {{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344},
         {0xa4093822, 0x299f31d0},
         {0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}},
    };
    for (size_t i = 0; i < QD_COUNT(known); i++) {
        const uint32_t *c = known[i].counter, *key = known[i].key;
        uint32_t reference[4];
        qd_reference_philox(reference, key, c);
        qd_block product = qd_philox((qd_key){key[0], key[1]}, c[0], c[1], c[2], c[3]);
        if (memcmp(reference, known[i].answer, sizeof reference) != 0)
            return qd_fail(err, "the reference misses answer %zu", i);
        if (memcmp(product.word, known[i].answer, sizeof reference) != 0)
            return qd_fail(err, "qd_philox misses answer %zu", i);
    }
    return true;
}

bool qd_check_shuffles(qd_error *err)
{
    enum { LARGEST = 4097 };
    static const uint32_t counts[] = {1, 2, 3, 4, 5, 16, 17, 255, 1000, 4096, LARGEST};
    for (uint32_t c = 0; c < QD_COUNT(counts); c++) {
        qd_key key = {c, 7}, other_keys[] = {{c + 1, 7}, {c, 8}};
        bool taken[LARGEST] = {0};
        uint32_t count = counts[c], coincidences = 0;
        for (uint32_t i = 0; i < count; i++) {
            uint32_t place = qd_shuffled(key, i, count);
            if (place >= count || taken[place])
                return qd_fail(err, "the shuffle of %u is not a bijection at %u", count, i);
            taken[place] = true;
            coincidences += (place == i) + (place == qd_shuffled(other_keys[0], i, count)) +
                            (place == qd_shuffled(other_keys[1], i, count));
        }
        if (coincidences > 20) /* chance gives three */
            return qd_fail(err, "shuffles of %u agree in %u places", count, coincidences);
    }
    return true;
}

enum { MOST_VALUES = 200 };

/* A scalar function of x and w: an operation's outputs, weighted by dy. */
typedef struct problem {
    void (*forward)(const struct problem *, double *y);
    size_t outputs;
    qd_bias_act units;
    qd_conv_shape window;
    qd_loss_form form;
    double x[MOST_VALUES], w[MOST_VALUES], dy[MOST_VALUES];
} problem;

static double objective(const problem *p)
{
    double y[MOST_VALUES], sum = 0;
    p->forward(p, y);
    for (size_t i = 0; i < p->outputs; i++)
        sum += y[i] * p->dy[i];
    return sum;
}

/* `variable` is p's x or w. */
static bool matches_differences(problem *p, double *variable, const double *gradient, size_t count,
                                const char *name, qd_error *err)
{
    const double step = 1e-6;
    for (size_t i = 0; i < count; i++) {
        double centre = variable[i];
        variable[i] = centre + step;
        double above = objective(p);
        variable[i] = centre - step;
        double slope = (above - objective(p)) / (2 * step);
        variable[i] = centre;
        if (!(fabs(gradient[i] - slope) <= 1e-6))
            return qd_fail(err, "%s[%zu] is %g, but the slope is %g", name, i, gradient[i], slope);
    }
    return true;
}

static void activation_forward(const problem *p, double *y)
{
    memcpy(y, p->x, sizeof p->x);
    qd_reference_activate(y, p->w, p->units);
}

static bool check_activation(problem *p, qd_activation activation, qd_error *err)
{
    double y[MOST_VALUES], dx[MOST_VALUES], dbias[MOST_VALUES];
    p->forward = activation_forward;
    p->units = (qd_bias_act){2, 3, 4, activation, 0.2F};
    p->outputs = qd_bias_act_size(p->units);
    activation_forward(p, y);
    memcpy(dx, p->dy, sizeof dx);
    if (qd_activation_needs_input(activation)) {
        memcpy(y, p->x, sizeof y);
        qd_reference_activate(y, p->w, (qd_bias_act){2, 3, 4, QD_IDENTITY, 0});
    }
    qd_reference_activate_backward(dx, dbias, y, p->units);
    return matches_differences(p, p->x, dx, p->outputs, "an activation's dy", err) &&
           matches_differences(p, p->w, dbias, p->units.channels, "dbias", err);
}

static void convolution_forward(const problem *p, double *y)
{
    qd_reference_conv(y, p->x, p->w, p->window);
}

static bool check_convolution(problem *p, qd_error *err)
{
    double dx[MOST_VALUES], dfilters[MOST_VALUES];
    qd_conv_shape w = {2, 2, 5, 6, 3, 3, 3, .kernel = 3, .stride = 2, .padding = 1};
    p->forward = convolution_forward;
    p->window = w;
    p->outputs = qd_conv_output_size(w);
    qd_reference_conv_dx(dx, p->dy, p->w, w);
    qd_reference_conv_dw(dfilters, p->dy, p->x, w);
    return matches_differences(p, p->x, dx, qd_conv_input_size(w), "a convolution's dx", err) &&
           matches_differences(p, p->w, dfilters, qd_conv_filters_size(w), "dfilters", err);
}

static void pooling_forward(const problem *p, double *y)
{
    qd_reference_max_pool(y, p->x, p->window);
}

static bool check_pooling(problem *p, qd_error *err)
{
    double dx[MOST_VALUES];
    p->forward = pooling_forward;
    p->window = (qd_conv_shape){2, 2, 5, 8, 2, 2, 3, .kernel = 3, .stride = 2};
    p->outputs = qd_conv_output_size(p->window);
    qd_reference_max_pool_backward(dx, p->dy, p->x, p->window);
    return matches_differences(p, p->x, dx, qd_conv_input_size(p->window), "pooling's dx", err);
}

static const qd_upsample_shape zoom = {2, 3, 4, .scale_y = 3, .scale_x = 2};

static void upsampling_forward(const problem *p, double *y)
{
    qd_reference_upsample(y, p->x, zoom);
}

static bool check_upsampling(problem *p, qd_error *err)
{
    double dx[MOST_VALUES];
    p->forward = upsampling_forward;
    p->outputs = qd_upsample_output_size(zoom);
    qd_reference_upsample_backward(dx, p->dy, zoom);
    return matches_differences(p, p->x, dx, qd_upsample_input_size(zoom), "upsampling's dx", err);
}

enum { CHANNELS = 3 };
static const qd_norm norm = {2, 4, CHANNELS, 5, .epsilon = 0.1F};

/* w holds the scales, and then the shifts. */
static void normalise(const problem *p, double *y, double *statistics)
{
    double w[2 * CHANNELS], running[CHANNELS] = {0};
    memcpy(w, p->w, sizeof w);
    qd_reference_batch_norm(
        y, p->x, (qd_reference_norm){w, w + CHANNELS, running, running, statistics}, norm);
}

static void batch_norm_forward(const problem *p, double *y)
{
    double statistics[MOST_VALUES];
    normalise(p, y, statistics);
}

static bool check_batch_norm(problem *p, qd_error *err)
{
    double y[MOST_VALUES], statistics[MOST_VALUES], dx[MOST_VALUES], dw[2 * CHANNELS];
    p->forward = batch_norm_forward;
    p->outputs = qd_norm_size(norm);
    normalise(p, y, statistics);
    qd_reference_batch_norm_backward(dx, dw, dw + CHANNELS, p->dy, p->x,
                                     (qd_reference_norm){.scale = p->w, .statistics = statistics},
                                     norm);
    return matches_differences(p, p->x, dx, p->outputs, "batch norm's dx", err) &&
           matches_differences(p, p->w, dw, QD_COUNT(dw), "dscale and dshift", err);
}

static const qd_axes matrix = {2, 3, 4};

/* w holds u, and then v. The gradient takes both as constants. */
static void spectral_forward(const problem *p, double *y)
{
    double w[MOST_VALUES], sigma;
    memcpy(w, p->w, sizeof w);
    qd_reference_spectral_norm((qd_reference_spectral){y, w, w + matrix.middle, &sigma}, p->x,
                               matrix, false);
}

static bool check_spectral_norm(problem *p, qd_error *err)
{
    double normalised[MOST_VALUES], dweights[MOST_VALUES], sigma;
    qd_reference_spectral state = {normalised, p->w, p->w + matrix.middle, &sigma};
    p->forward = spectral_forward;
    p->outputs = qd_axes_size(matrix);
    qd_reference_spectral_norm(state, p->x, matrix, true);
    memcpy(dweights, p->dy, sizeof dweights);
    qd_reference_spectral_norm_backward(dweights, state, matrix);
    return matches_differences(p, p->x, dweights, p->outputs, "spectral norm's dweights", err);
}

enum { LSTM_ROWS = 2, HIDDEN = 3, CELLS = LSTM_ROWS * HIDDEN, GATE_VALUES = 4 * CELLS };

/* x holds the gates and then the previous cell, which `inputs` takes over; y is h and the cell. */
static qd_reference_lstm step_lstm(const problem *p, double *inputs, double *y)
{
    qd_reference_lstm step = {inputs, inputs + GATE_VALUES, y + CELLS, LSTM_ROWS, HIDDEN};
    memcpy(inputs, p->x, sizeof p->x);
    qd_reference_lstm_cell(y, step, p->w, p->w + GATE_VALUES);
    return step;
}

static void lstm_forward(const problem *p, double *y)
{
    double inputs[MOST_VALUES];
    step_lstm(p, inputs, y);
}

static bool check_lstm(problem *p, qd_error *err)
{
    double inputs[MOST_VALUES], y[MOST_VALUES], dx[GATE_VALUES + CELLS];
    p->forward = lstm_forward;
    p->outputs = 2 * CELLS;
    qd_reference_lstm_cell_backward(dx, dx + GATE_VALUES, p->dy, p->dy + CELLS,
                                    step_lstm(p, inputs, y));
    return matches_differences(p, p->x, dx, QD_COUNT(dx), "dgates and dprevious_cell", err);
}

enum { LOGITS = 20 };

/* The targets alternate. */
static void loss_forward(const problem *p, double *y)
{
    double unused;
    for (int i = 0; i < LOGITS; i++)
        y[i] = qd_reference_loss(&unused, p->x[i], p->form, i % 2);
}

static bool check_losses(problem *p, qd_error *err)
{
    double dlogits[LOGITS];
    p->forward = loss_forward;
    p->outputs = LOGITS;
    for (p->form = QD_CROSS_ENTROPY; p->form <= QD_LINEAR_LOSS; p->form++) {
        for (int i = 0; i < LOGITS; i++) {
            qd_reference_loss(&dlogits[i], p->x[i], p->form, i % 2);
            dlogits[i] *= p->dy[i];
        }
        if (!matches_differences(p, p->x, dlogits, LOGITS, "dlogits", err))
            return false;
    }
    return true;
}

bool qd_check_reference_gradients(qd_error *err)
{
    problem p;
    for (int i = 0; i < MOST_VALUES; i++) {
        p.x[i] = 2 * sin(1.0 + i * i);
        p.w[i] = sin(2.0 + 3 * i);
        p.dy[i] = cos(5.0 * i);
    }
    for (qd_activation activation = QD_IDENTITY; activation <= QD_SILU; activation++)
        if (!check_activation(&p, activation, err))
            return false;
    return check_convolution(&p, err) && check_pooling(&p, err) && check_upsampling(&p, err) &&
           check_batch_norm(&p, err) && check_spectral_norm(&p, err) && check_lstm(&p, err) &&
           check_losses(&p, err);
}
