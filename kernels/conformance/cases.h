/* The cases of the computing operations, and the form in which the runner takes them. */
#pragma once

#include "kernels/backend.h"

/* Names an entry of the table of operations. */
#define QD_SLOT(name) offsetof(qd_backend_ops, name)

enum { QD_MOST_OPERANDS = 8 };

typedef enum {
    QD_ORDINARY,  /* uniform in (-1, 1) */
    QD_POSITIVE,  /* uniform in (0, 1) */
    QD_COARSE,    /* quarters in [-1, 1]: full of ties and zeros, and exact in TF32 */
    QD_EXTREME,   /* finite, from 1e-30 to nearly the largest float */
    QD_NONFINITE, /* extreme, with many NaNs and infinities */
    QD_ONE_BAD,   /* ordinary, but most members hold one NaN or infinity */
    QD_BITS,      /* any words */
} qd_values;

typedef struct qd_case_op qd_case_op;

typedef struct {
    const qd_case_op *op;
    qd_values values;
    int members; /* 0 tries every layout; otherwise just a group of this size */
    union {
        size_t count;
        qd_matmul_shape product;
        qd_bias_act units;
        qd_conv_shape window;
        struct {
            int rows, count, size;
            qd_sample_type type;
            int width, listed;
        } batch;
        qd_augmentation augmentation;
        struct {
            int rows;
            float target;
            qd_loss_form form; /* of most members */
        } loss;
        struct {
            size_t count;
            qd_adam rule;
        } adam;
        qd_axes axes;
        qd_upsample_shape zoom;
        struct {
            size_t count;
            uint32_t stream;
            float rate;
        } dropout;
        struct {
            qd_norm shape;
            bool far_from_zero; /* x is within 0.01 of 100 */
        } norm;
        struct {
            qd_axes axes;
            bool iterate, zero_weights;
        } spectral;
        struct {
            int rows, hidden;
        } lstm;
        qd_strided_copy columns;
        struct {
            size_t count;
            qd_arithmetic how;
            bool in_place;
        } arithmetic;
        struct {
            int rows, classes;
        } one_hot;
        struct {
            int rows, width;
            int run;      /* about one place in so many is no QD_NEXT_LEVEL; 0 gives one block */
            bool damaged; /* the layout has values that are no codes */
            float temperature;
        } gumbel;
    };
    unsigned left_out; /* bit i leaves out operand i, which is optional, in every layout */
    /* For shapes that suit wide loads: also tries each operand as the only unaligned one. */
    bool wide;
} qd_case;

typedef enum {
    QD_INPUT,
    QD_OUTPUT,
    QD_UPDATED,
    QD_COMMON,       /* one input for the whole group */
    QD_SHARED_INPUT, /* the same, in memory from `share` */
} qd_operand_kind;

typedef struct {
    const char *name; /* NULL ends the list */
    qd_operand_kind role;
    size_t words; /* of one member */
    qd_values values;
    bool optional;
    size_t scratch_words; /* at the end of an output; the backend may leave anything there */
    /* Turns one member's random words into valid ones. May be NULL. */
    void (*adjust)(uint32_t *words, const qd_case *);
} qd_operand;

typedef struct {
    qd_operand operands[QD_MOST_OPERANDS];
    char shape[120]; /* for messages */
} qd_case_operands;

/* One member's part of an operand, for the reference. Even an operand that is left out has one. */
typedef struct {
    bool present;
    const uint32_t *words;
    /* The words read as floats. The reference leaves an output's right values here. */
    double *value;
    /* An output may be off by tolerance * (|value| + scale); each scale starts as 0. Where it is
     * infinite, any result is accepted that is finite if, and only if, the value is. */
    double *scale;
} qd_operand_view;

struct qd_case_op {
    const char *name;
    size_t slot;
    double tolerance;
    bool may_use_tf32;
    qd_case_operands (*plan)(const qd_case *);
    /* Spans and views are in the order of the plan's operands. */
    void (*queue)(qd_backend *, int members, const qd_span *, const qd_case *);
    void (*reference)(const qd_operand_view *, const qd_case *);
};

/* An operation's cases are next to each other. */
extern const qd_case qd_cases[];
extern const size_t qd_case_count;

/* Runs a case in each of its layouts, and compares every word of every operand. `tf32` says
 * whether the backend, as it is configured, may round to TF32. */
bool qd_case_run(const qd_case *, qd_backend *, bool tf32, qd_error *);
