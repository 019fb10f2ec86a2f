/* A number as files store it. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    char kind; /* NumPy's letters: u, i or f */
    int size;  /* in bytes: 1, 2, 4 or 8 */
    bool big_endian;
} qd_number_type;

static inline bool qd_number_is_byte(qd_number_type type)
{
    return type.kind == 'u' && type.size == 1;
}

static inline double qd_half_to_double(uint64_t bits)
{
    int exponent = (int)(bits >> 10 & 31), fraction = (int)(bits & 1023);
    double size = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
    return exponent == 31 ? NAN : (bits >> 15 ? -size : size);
}

/* The bytes need no alignment. */
static inline double qd_number_read(qd_number_type type, const uint8_t *bytes)
{
    union {
        uint64_t bits;
        float single;
        double real;
    } value = {0};
    for (int i = 0; i < type.size; i++)
        value.bits = value.bits << 8 | bytes[type.big_endian ? i : type.size - 1 - i];
    if (type.kind == 'f')
        return type.size == 2 ? qd_half_to_double(value.bits)
                              : (type.size == 4 ? value.single : value.real);
    uint64_t sign = type.kind == 'i' ? (uint64_t)1 << (8 * type.size - 1) : 0;
    return sign ? (double)(int64_t)((value.bits ^ sign) - sign) : (double)value.bits;
}
