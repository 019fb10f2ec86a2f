#include "common/formats/identifier.h"

#include "common/base/rng_keys.h"

#include <float.h>
#include <string.h>

/* Beyond those of qd_mixture_sample, which may get the same key. */
enum { FOR_ORDER = 16, FOR_REST };

static const char *alphabet_of(char placeholder)
{
    switch (placeholder) {
    case '#':
        return "0123456789";
    case '+':
        return "123456789";
    case '*':
        return "aeiou";
    case '~':
        return "bdfgklmnprstvz";
    case '^':
        return "BDFGKLMNPRSTVZ";
    default:
        return NULL;
    }
}

/* The first placeholders spell the row's place in a shuffle, as far as one reaches, and the rest
 * are drawn. */
qd_made_up qd_identifier_text(const qd_identifier *identifier, qd_key key, uint32_t row)
{
    const char *pattern = identifier->pattern;
    uint32_t spelt = 0, count = 1;
    for (; pattern[spelt]; spelt++) {
        const char *alphabet = alphabet_of(pattern[spelt]);
        uint64_t more = count * (uint64_t)(alphabet ? strlen(alphabet) : 1);
        if (more > INT32_MAX)
            break;
        count = (uint32_t)more;
    }
    uint32_t place =
        qd_shuffled(qd_key_derive(key, FOR_ORDER, identifier->place, 0), row % count, count);
    qd_key rest = qd_key_derive(key, FOR_REST, identifier->place, row);
    qd_made_up value = {""};
    for (uint32_t i = 0; pattern[i]; i++) {
        const char *alphabet = alphabet_of(pattern[i]);
        value.text[i] = pattern[i];
        if (!alphabet)
            continue;
        int size = (int)strlen(alphabet);
        value.text[i] = alphabet[i < spelt ? (int)(place % size) : qd_draw_below(rest, i, size)];
        place /= size;
    }
    return value;
}

bool qd_identifier_is_number(const qd_identifier *identifier)
{
    size_t digits = strspn(identifier->pattern, "0123456789#+");
    return digits && digits <= DBL_DIG && !identifier->pattern[digits];
}
