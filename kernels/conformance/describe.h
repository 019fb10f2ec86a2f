/* What the files that define a qd_case_op have in common. */
#pragma once

#include "kernels/conformance/operations.h"
#include "kernels/conformance/reference.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Defines qd_op_NAME from NAME_plan, NAME_queue and NAME_reference. */
#define OPERATION(op, ...)                                                                         \
    const qd_case_op qd_op_##op = {.name = #op,                                                    \
                                   .slot = QD_SLOT(op),                                            \
                                   .plan = op##_plan,                                              \
                                   .queue = op##_queue,                                            \
                                   .reference = op##_reference,                                    \
                                   __VA_ARGS__}

#define OPERANDS(...) ((qd_case_operands){.operands = {__VA_ARGS__}})

QD_PRINTF(2)
static inline qd_case_operands described(qd_case_operands plan, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(plan.shape, sizeof plan.shape, format, args);
    va_end(args);
    return plan;
}

static inline void set_scales(qd_operand_view view, size_t count, double scale)
{
    for (size_t i = 0; i < count; i++)
        view.scale[i] = scale;
}

/* A sum's rounding error goes with the sum of its terms' magnitudes. That is the same operation on
 * the magnitudes of its inputs, which this leaves in their scales. */
static inline const double *magnitudes(qd_operand_view input, size_t count)
{
    for (size_t i = 0; i < count; i++)
        input.scale[i] = fabs(input.value[i]);
    return input.scale;
}

/* For an operand's `adjust`: each word, as a float, becomes offset + factor * itself. */
static inline void rescale(uint32_t *words, size_t count, float offset, float factor)
{
    for (size_t i = 0; i < count; i++) {
        float value;
        memcpy(&value, &words[i], sizeof value);
        value = offset + factor * value;
        memcpy(&words[i], &value, sizeof value);
    }
}
