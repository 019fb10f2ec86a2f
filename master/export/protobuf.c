#include "master/export/protobuf.h"

#include <string.h>

enum { VARINT = 0, FIXED_64 = 1, SIZED = 2, FIXED_32 = 5 };

static void write_varint(qd_bytes *out, uint64_t value)
{
    do {
        uint8_t byte = (value & 0x7F) | (value > 0x7F ? 0x80 : 0);
        qd_bytes_append(out, &byte, 1);
        value >>= 7;
    } while (value);
}

static void write_key(qd_bytes *out, int field, int type)
{
    write_varint(out, (uint64_t)field << 3 | (uint64_t)type);
}

void qd_proto_integer(qd_bytes *out, int field, int64_t value)
{
    write_key(out, field, VARINT);
    write_varint(out, (uint64_t)value);
}

void qd_proto_float(qd_bytes *out, int field, float value)
{
    write_key(out, field, FIXED_32);
    qd_bytes_append(out, &value, sizeof value);
}

void qd_proto_double(qd_bytes *out, int field, double value)
{
    write_key(out, field, FIXED_64);
    qd_bytes_append(out, &value, sizeof value);
}

void qd_proto_bytes(qd_bytes *out, int field, const void *data, size_t size)
{
    write_key(out, field, SIZED);
    write_varint(out, size);
    qd_bytes_append(out, data, size);
}

void qd_proto_text(qd_bytes *out, int field, const char *text)
{
    qd_proto_bytes(out, field, text, strlen(text));
}

void qd_proto_message(qd_bytes *out, int field, qd_bytes *inner)
{
    qd_proto_bytes(out, field, inner->data, inner->size);
    out->failed |= inner->failed;
    qd_bytes_release(inner);
}
