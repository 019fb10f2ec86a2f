/* The seam between the product and the hardware.
 *
 * Every operation works on a group of `members` (at least 1) same-shaped problems, and a member's
 * result does not depend on the rest of its group. Arrays are row-major floats unless stated;
 * images are [rows, channels, height, width]. Outputs are overwritten unless stated, and overlap
 * nothing. Operations are queued: they run in order, and a failure surfaces at the next
 * `finish` or `download`. Callers check shapes; a bad one here is a bug. */
#pragma once

#include "kernels/error.h"
#include "kernels/random.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct qd_mem qd_mem;             /* device memory; opaque, even on the CPU */
typedef struct qd_recording qd_recording; /* a recorded run of operations */
typedef struct qd_backend qd_backend;

/* Member i starts offset + i * stride four-byte words into mem. An input may have stride 0, which
 * gives all members the same values. Where a span is optional, a NULL mem leaves it out. */
typedef struct {
    qd_mem *mem;
    size_t offset, stride;
} qd_span;

static inline qd_span qd_span_at(qd_span span, size_t words)
{
    span.offset += words;
    return span;
}

/* The group that starts at `member`. */
static inline qd_span qd_span_from(qd_span span, int member)
{
    return qd_span_at(span, (size_t)member * span.stride);
}

#define QD_WORDS(type) (sizeof(type) / 4)

/* c[m,n] = a[m,k] * b[k,n]. A transposed operand is stored as [k,m] or [n,k]. */
typedef struct {
    int m, n, k;
    bool transpose_a, transpose_b;
} qd_matmul_shape;

typedef enum {
    QD_IDENTITY,
    QD_RELU,
    QD_LEAKY_RELU,
    QD_TANH,
    QD_SIGMOID,
    QD_ELU,      /* e^x - 1 below 0 */
    QD_SOFTPLUS, /* ln(1 + e^x) */
    QD_GELU,     /* x times the normal distribution function of x */
    QD_SILU,     /* x sigmoid(x) */
} qd_activation;

/* Whether its derivative needs its input, where the others need their output. */
static inline bool qd_activation_needs_input(qd_activation activation)
{
    return activation == QD_GELU || activation == QD_SILU;
}

/* An array [rows, channels, area] with one bias for each channel. */
typedef struct {
    int rows, channels, area;
    qd_activation activation;
    float slope; /* of QD_LEAKY_RELU; not negative */
} qd_bias_act;

/* A square window that slides over x[rows, channels, height, width] and gives
 * y[rows, out_channels, out_height, out_width]. Filters are [out_channels, channels, kernel,
 * kernel], and are not flipped. Pooling has no padding, and keeps the channels. */
typedef struct {
    int rows, channels, height, width;
    int out_channels, out_height, out_width;
    int kernel, stride, padding;
} qd_conv_shape;

/* An array [outer, middle, inner]. */
typedef struct {
    int outer, middle, inner;
} qd_axes;

/* `lines` runs of `width` words, which start a pitch apart. */
typedef struct {
    size_t lines, width, y_pitch, x_pitch;
} qd_strided_copy;

static inline size_t qd_strided_words(qd_strided_copy copy, size_t pitch)
{
    return (copy.lines - 1) * pitch + copy.width;
}

typedef enum {
    QD_SUM,     /* a + b */
    QD_PRODUCT, /* a b */
    QD_SCALED,  /* a number */
    QD_FILLED,  /* number */
    /* -ln max((a a + b b) / 2, 1e-30): Gumbel noise, if a and b are standard normal. NaN stays. */
    QD_GUMBEL,
} qd_arithmetic_kind;

typedef struct {
    qd_arithmetic_kind kind;
    float number;
} qd_arithmetic;

/* What a place in a table's row holds. A layout has one for each place, as a float. Any floats are
 * a layout: each counts as the nearest code (the higher of two), and a NaN as QD_FREE_VALUE. Where
 * no level is just before it, QD_NEXT_LEVEL starts a block and QD_GATED_VALUE is free. */
typedef enum {
    QD_FIRST_LEVEL, /* starts a one-hot block */
    QD_NEXT_LEVEL,  /* continues it */
    QD_GATED_VALUE, /* a number, times the output of the level just before it: its gate */
    QD_FREE_VALUE,  /* a number that passes unchanged */
} qd_layout_code;

/* x[planes, height, width] and y[planes, height * scale_y, width * scale_x]. */
typedef struct {
    int planes, height, width, scale_y, scale_x;
} qd_upsample_shape;

/* An array [batches, rows, channels, area]. Each batch has its own statistics for each channel. */
typedef struct {
    int batches, rows, channels, area;
    float epsilon;
    /* Take the running mean and variance, and not the batch's. */
    bool use_running;
    /* Otherwise, unless this is 0, for each batch in turn: running += momentum (batch's - running),
     * with the unbiased variance (the biased one, if rows * area is 1). */
    float momentum;
} qd_norm;

typedef struct {
    qd_span scale, shift, running_mean, running_variance; /* [channels] each */
    /* [batches, channels, 2]: the mean and 1 / sqrt(variance + epsilon) that were used. */
    qd_span statistics;
} qd_norm_state;

/* Weights [outer, middle, inner] seen as a matrix W[middle, outer * inner]. */
typedef struct {
    qd_span normalised; /* like the weights */
    qd_span u, v;       /* [middle] and [outer * inner] */
    qd_span sigma;      /* one float */
    qd_span scratch;    /* middle + outer * inner + QD_SCRATCH_WORDS floats for the backend's use */
} qd_spectral_state;

enum { QD_SCRATCH_WORDS = 256 };

/* One time step of an LSTM layer. gates[rows, 4, hidden] are in PyTorch's order: input, forget,
 * candidate, output. The others are [rows, hidden]. */
typedef struct {
    qd_span gates, previous_cell, cell;
} qd_lstm_step;

typedef enum { QD_SAMPLE_BYTES, QD_SAMPLE_FLOATS } qd_sample_type;

/* `count` samples of `size` values each. A byte b stands for b / 127.5 - 1. */
typedef struct {
    qd_mem *mem;
    qd_sample_type type;
    uint32_t count;
    int size;
    int width; /* of the lines that mirroring reverses; it divides size */
    /* Optional: the numbers of `listed` samples, as uint32_t, which may repeat. Batches are then
     * picked from this list, and `listed` stands for count. */
    qd_mem *list;
    uint32_t listed;
} qd_samples;

/* With n = share, or count if that is 0, row r of a batch has the place p = (first + r) mod n, or
 * with `shuffle` qd_shuffled(key, p, n). It is the sample at p, or with a share the one at
 * qd_shuffled(share_key, p, count). With `mirror` it is mirrored if word 0 of
 * qd_philox(key, first + r, 1, 0, 0) is odd. */
typedef struct {
    qd_key key;
    uint32_t first;
    uint32_t shuffle;
    uint32_t mirror;
    uint32_t share; /* at most count */
    qd_key share_key;
    /* With a length, only that many of the list or the samples count, from `start` on. Without
     * one, start is 0. */
    uint32_t start, length;
} qd_batch_pick;

/* The kinds of augmentation, in their order. For each row, u are qd_unit of the words of
 * qd_philox(key, row, stream, 1, 0), and w are the words of qd_philox(key, row, stream, 2, 0). Kind
 * number k applies if qd_unit of word k mod 4 of qd_philox(key, row, stream, 3 + k / 4, 0) is below
 * the probability. */
enum {
    QD_BRIGHTNESS = 1, /* adds u0 - 1/2 */
    QD_SATURATION = 2, /* scales each pixel around its mean by 2 u1 */
    QD_CONTRAST = 4,   /* scales the image around its mean by u2 + 1/2 */
    /* Moves it down by w0 mod (2 r + 1) - r, with r = height / 8, and right likewise by w1. Zeros
     * come in. */
    QD_TRANSLATION = 8,
    /* Zeros n = height / 2 lines from w2 mod (height + 1) - n / 2 on, in the columns that w3 gives
     * likewise. */
    QD_CUTOUT = 16,
};

typedef struct {
    int rows, channels, height, width;
    uint32_t kinds, stream;
    bool adjoint; /* of its linear part, which is its gradient */
    float probability;
} qd_augmentation;

/* The loss of a logit x against a target t of 0 or 1, where s = 2 t - 1. */
typedef enum {
    QD_CROSS_ENTROPY, /* ln(1 + e^(-s x)) */
    QD_SQUARED_ERROR, /* (sigmoid(x) - t)^2 */
    QD_HINGE,         /* max(0, 1 - s x); its gradient is 0 at the corner */
    QD_LINEAR_LOSS,   /* -s x */
} qd_loss_form;

typedef struct {
    uint32_t form; /* a qd_loss_form */
    float weight;
} qd_loss_choice;

typedef struct {
    float beta1, beta2, epsilon;
    float max_norm;   /* of the gradient, if the state has its squared_norm */
    float max_weight; /* unless it is 0, each updated weight is clamped to this size; NaN stays */
} qd_adam;

/* What changes from one Adam step t to the next, and so lives on the device. */
typedef struct {
    float step_size;    /* learning rate / (1 - beta1^t) */
    float root_scale;   /* 1 / sqrt(1 - beta2^t) */
    float average_rate; /* 1 - the running average's decay */
    float shrink;       /* learning rate * weight decay */
} qd_adam_step;

typedef struct {
    qd_span weights, first_moment, second_moment;
    qd_span average;      /* optional */
    qd_span squared_norm; /* optional: one float, the sum of the gradient's squares */
} qd_adam_state;

typedef struct {
    /* The threads that may compute at once, and how many of them will be calling the backend. The
     * others share out large operations. Neither number changes any result. */
    int threads, callers;
    /* Otherwise a GPU may round the inputs of products and convolutions to TF32. */
    bool strict_fp32;
} qd_backend_settings;

typedef struct {
    void (*close)(qd_backend *);

    /* Only while no other thread computes on the backend and no recording exists. At first there is
     * one thread, and TF32 is allowed. */
    bool (*configure)(qd_backend *, qd_backend_settings, qd_error *);
    /* About how many more bytes `alloc` could give. From any thread. */
    size_t (*available_bytes)(qd_backend *);

    /* Memory starts as zeros and is aligned to at least 64 bytes. */
    qd_mem *(*alloc)(qd_backend *, size_t words, qd_error *);
    /* Read-only memory with these contents. `host` must outlive it: the CPU makes no copy. */
    qd_mem *(*share)(qd_backend *, const void *host, size_t bytes, qd_error *);
    /* Accepts NULL. Queued operations may still use the memory. */
    void (*free)(qd_backend *, qd_mem *);

    /* These three move one run of words; the stride is unused. */
    /* The caller may reuse src as soon as this returns. */
    void (*upload)(qd_backend *, qd_span dst, const void *src, size_t words);
    /* Waits, and reports as `finish` does. */
    bool (*download)(qd_backend *, void *dst, qd_span src, size_t words, qd_error *);
    /* Reads memory whose writes have finished, without waiting for the queue. From any thread. */
    bool (*peek)(qd_backend *, void *dst, qd_span src, size_t words, qd_error *);

    /* Waits, then reports the first failure of any operation so far. A failure lasts at least
     * until all memory has been freed. */
    bool (*finish)(qd_backend *, qd_error *);

    /* Has the effect of body(context). *recording starts as NULL. The backend may record the body
     * there and never call it again, so it must queue the same operations with the same arguments
     * each time, and use only the operations below `copy_each`. */
    void (*replay)(qd_backend *, qd_recording **recording, void (*body)(void *), void *context);
    void (*recording_free)(qd_backend *, qd_recording *); /* accepts NULL */

    /* Copies `words` from src[i] to dst[i]. The lists are on the host; strides are unused. */
    void (*copy_each)(qd_backend *, int members, const qd_span *dst, const qd_span *src,
                      size_t words);

    /* Member i of dst becomes the member of src that its uint32_t in `choice` names. */
    void (*gather_members)(qd_backend *, int members, qd_span dst, qd_span src, qd_span choice,
                           size_t words);

    /* dst[middle, outer, inner] = src[outer, middle, inner]; a plain copy if outer is 1. */
    void (*transpose)(qd_backend *, int members, qd_span dst, qd_span src, qd_axes);

    /* The words of y between its lines stay as they are. */
    void (*copy_columns)(qd_backend *, int members, qd_span y, qd_span x, qd_strided_copy);

    /* Value by value. y may be a, and an operand that the kind does not use is left out. */
    void (*elementwise)(qd_backend *, int members, qd_span y, qd_span a, qd_span b, size_t count,
                        qd_arithmetic);

    /* Along the middle axis. A NaN there makes all of that softmax NaN. */
    void (*softmax)(qd_backend *, int members, qd_span y, qd_span x, qd_axes);

    /* Of x[rows, width], by the qd_layout_code in layout[width]. Each block becomes the one-hot of
     * its first largest float sum x + gumbel, or all NaN if a sum is. Numbers ignore gumbel. */
    void (*gumbel_softmax)(qd_backend *, int members, qd_span y, qd_span x, qd_span gumbel,
                           qd_span layout, int rows, int width);
    /* Straight through: in a block, dx = s (d - sum(s d)) / temperature, where s is the softmax of
     * those sums / temperature, and d is dy, plus dy x of a gated value at its gate. A gated value
     * gets dy times its gate's output, and a free one dy. */
    void (*gumbel_softmax_backward)(qd_backend *, int members, qd_span dx, qd_span dy, qd_span x,
                                    qd_span gumbel, qd_span layout, int rows, int width,
                                    float temperature);

    /* y[rows, classes] is 1 in the column that the row's float in `labels` names, and else 0. */
    void (*one_hot)(qd_backend *, int members, qd_span y, qd_span labels, int rows, int classes);

    /* Standard normal noise from each member's qd_key. With u = qd_unit of the four words of
     * qd_philox(key, b, 0, 0, 0), values 4b to 4b+3 are r0 cos a1, r0 sin a1, r2 cos a3 and
     * r2 sin a3, where r = sqrt(-2 ln u) and a = 2 pi u. */
    void (*normal)(qd_backend *, int members, qd_span y, qd_span keys, size_t count);

    /* y[rows, samples.size], as each member's qd_batch_pick says. */
    void (*load_batch)(qd_backend *, int members, qd_span y, qd_samples samples, qd_span picks,
                       int rows);

    void (*matmul)(qd_backend *, int members, qd_span c, qd_span a, qd_span b, qd_matmul_shape);

    /* y = activation(y + bias), in place; bias is optional. A NaN stays a NaN. */
    void (*activate)(qd_backend *, int members, qd_span y, qd_span bias, qd_bias_act);
    /* Turns dy, in place, into the gradient before the activation whose output was y (or its
     * input: see qd_activation_needs_input), and sums that for each channel into the optional
     * dbias. */
    void (*activate_backward)(qd_backend *, int members, qd_span dy, qd_span dbias, qd_span y,
                              qd_bias_act);
    /* activate_backward multiplies by a function of its y. This gives that function's derivative
     * at each value of `at`, for second-order gradients. */
    void (*activation_curvature)(qd_backend *, int members, qd_span y, qd_span at, size_t count,
                                 qd_activation);

    void (*conv)(qd_backend *, int members, qd_span y, qd_span x, qd_span filters, qd_conv_shape);
    void (*conv_dx)(qd_backend *, int members, qd_span dx, qd_span dy, qd_span filters,
                    qd_conv_shape);
    void (*conv_dw)(qd_backend *, int members, qd_span dfilters, qd_span dy, qd_span x,
                    qd_conv_shape);

    /* A NaN in the window is its maximum. Among equals, the first in reading order counts. */
    void (*max_pool)(qd_backend *, int members, qd_span y, qd_span x, qd_conv_shape);
    void (*max_pool_backward)(qd_backend *, int members, qd_span dx, qd_span dy, qd_span x,
                              qd_conv_shape);

    /* Each value of y is that of the nearest in x. */
    void (*upsample)(qd_backend *, int members, qd_span y, qd_span x, qd_upsample_shape);
    void (*upsample_backward)(qd_backend *, int members, qd_span dx, qd_span dy, qd_upsample_shape);

    /* y[i] = x[i] / (1 - rate), or 0 where qd_unit of word i mod 4 of qd_philox(key, i / 4, stream,
     * 0, 0) is below the rate, with each member's qd_key. It is its own backward pass. */
    void (*dropout)(qd_backend *, int members, qd_span y, qd_span x, qd_span keys, size_t count,
                    uint32_t stream, float rate);

    /* Of finite images, with each member's qd_key. scratch[rows] is for the backend's use. */
    void (*augment)(qd_backend *, int members, qd_span y, qd_span x, qd_span keys, qd_span scratch,
                    qd_augmentation);

    /* y = (x - mean) / sqrt(biased variance + epsilon) * scale + shift. Writes the statistics. */
    void (*batch_norm)(qd_backend *, int members, qd_span y, qd_span x, qd_norm_state, qd_norm);
    /* Follows a batch_norm without use_running, whose statistics it reads. dscale and dshift sum
     * over the batches, and are optional together. */
    void (*batch_norm_backward)(qd_backend *, int members, qd_span dx, qd_span dscale,
                                qd_span dshift, qd_span dy, qd_span x, qd_norm_state, qd_norm);

    /* With `iterate`, first v = unit(W^T u) and then u = unit(W v), where unit(a) is
     * a / max(|a|, 1e-12). Then sigma = u . W v, and normalised = weights / sigma. */
    void (*spectral_norm)(qd_backend *, int members, qd_spectral_state, qd_span weights, qd_axes,
                          bool iterate);
    /* Turns the gradient G of the normalised weights N, in place, into that of the weights:
     * (G - sum(G * N) u v^T) / sigma. */
    void (*spectral_norm_backward)(qd_backend *, int members, qd_span dweights, qd_spectral_state,
                                   qd_axes);

    /* In place, gates = sigmoid (tanh for the candidate) of gates + recurrent[rows, 4, hidden] +
     * bias[4, hidden]. Then cell = forget previous_cell + input candidate; h = output tanh(cell).
     */
    void (*lstm_cell)(qd_backend *, int members, qd_span h, qd_lstm_step, qd_span recurrent,
                      qd_span bias, int rows, int hidden);
    /* Follows lstm_cell. The gradient of h is dh + later_dh, and the later steps' gradient of the
     * cell is later_dcell; each of the three is optional, and counts as 0 if left out. Writes the
     * gradients of the gates before their activations, and of previous_cell. */
    void (*lstm_cell_backward)(qd_backend *, int members, qd_span dgates, qd_span dprevious_cell,
                               qd_span dh, qd_span later_dh, qd_span later_dcell, qd_lstm_step,
                               int rows, int hidden);

    /* With each member's qd_loss_choice, and L = scale * weight * the summed loss of logits[rows]:
     * adds L to each member's one float in `total`, and writes dL/dlogits to the optional
     * dlogits. A logit that is not finite makes the total so, and no other does. */
    void (*loss)(qd_backend *, int members, qd_span total, qd_span dlogits, qd_span logits,
                 qd_span choices, int rows, float target, float scale);

    /* y += factor x, with each member's one float in `factors`. */
    void (*add_scaled)(qd_backend *, int members, qd_span y, qd_span x, qd_span factors,
                       size_t count);

    /* Each member's first float in `total` becomes the sum of the squares of x[count]. The next
     * QD_SCRATCH_WORDS floats there are for the backend's use. */
    void (*sum_squares)(qd_backend *, int members, qd_span total, qd_span x, size_t count);

    /* With each member's qd_adam_step, in place, and the gradient left as it is:
     *   g = gradient min(1, max_norm / (sqrt(squared_norm) + 1e-6));  w -= shrink w
     *   m = beta1 m + (1 - beta1) g;  v = beta2 v + (1 - beta2) g^2
     *   w -= step_size m / (sqrt(v) root_scale + epsilon);  average += average_rate (w - average)
     * If beta1 is 0, m is g, and the stored m is neither read nor written. */
    void (*adam)(qd_backend *, int members, qd_adam_state, qd_span gradient, qd_span steps,
                 size_t count, qd_adam);

    /* Each member's one float in `flag` becomes 1 if all of x[count] is finite, else 0. */
    void (*all_finite)(qd_backend *, int members, qd_span flag, qd_span x, size_t count);
} qd_backend_ops;

/* The first field of each backend's own struct. */
struct qd_backend {
    const qd_backend_ops *ops;
    char name[160]; /* for people: "cpu (avx2)", "cuda:0 (NVIDIA H100)" */
    /* True: any number of threads may call it at once, and small groups are fastest.
     * False: one thread at a time (which one may change), and large groups are fastest. */
    bool concurrent;
    /* Of a concurrent backend: calls body(context, i) for each i below count, on whatever threads
     * it has to spare, and returns when all are done. A body may call the operations. */
    void (*parallel_for)(qd_backend *, int count, void (*body)(const void *, int),
                         const void *context);
};

#ifdef __cplusplus
}
#endif
