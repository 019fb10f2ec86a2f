/* Writing Protocol Buffers messages, field by field. */
#pragma once

#include "common/base/bytes.h"

#include <stdint.h>

/* For int32, int64, bool and enum fields. */
void qd_proto_integer(qd_bytes *out, int field, int64_t value);
void qd_proto_float(qd_bytes *out, int field, float value);
void qd_proto_double(qd_bytes *out, int field, double value);
void qd_proto_bytes(qd_bytes *out, int field, const void *data, size_t size);
void qd_proto_text(qd_bytes *out, int field, const char *text);
/* Releases the inner message. */
void qd_proto_message(qd_bytes *out, int field, qd_bytes *inner);
