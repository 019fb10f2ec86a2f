#include "common/config/image_size.h"

#include "common/base/text.h"

#include <string.h>

bool qd_image_size_parse(const char *text, qd_image_size *size)
{
    *size = (qd_image_size){.square = strcasecmp(text, "square") == 0};
    if (size->square || strcasecmp(text, "auto") == 0)
        return true;
    char width_text[16];
    size_t length = strcspn(text, "xX");
    snprintf(width_text, sizeof width_text, "%.*s", (int)QD_MIN(length, sizeof width_text), text);
    int64_t width = 0, height = 0;
    if (length >= sizeof width_text ||
        !qd_parse_integer(width_text, QD_SHORTEST_IMAGE_SIDE, QD_LONGEST_IMAGE_SIDE, &width) ||
        !qd_parse_integer(text[length] ? text + length + 1 : text, QD_SHORTEST_IMAGE_SIDE,
                          QD_LONGEST_IMAGE_SIDE, &height))
        return false;
    *size = (qd_image_size){(int)width, (int)height};
    return true;
}

void qd_image_size_write(qd_image_size size, qd_bytes *out)
{
    if (!size.width)
        qd_bytes_printf(out, size.square ? "square" : "auto");
    else if (size.width == size.height)
        qd_bytes_printf(out, "%d", size.width);
    else
        qd_bytes_printf(out, "%dx%d", size.width, size.height);
}
