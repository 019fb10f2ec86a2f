/* Unguessable ids, and SHA-256 digests. */
#pragma once

#include "kernels/error.h"

/* 128 random bits in hexadecimal. */
typedef struct {
    char text[33];
} qd_id;

/* A SHA-256 digest in lower-case hexadecimal. */
typedef struct {
    char text[65];
} qd_digest;

bool qd_id_make(qd_id *id, qd_error *err);

qd_digest qd_digest_of(const void *data, size_t size);
/* HMAC-SHA-256 of text. */
qd_digest qd_digest_keyed(const char *key, const char *text);
/* False unless text is 64 lower-case hexadecimal digits. Accepts NULL. */
bool qd_digest_parse(qd_digest *digest, const char *text);

/* Takes a time that tells nothing about where the two differ. */
bool qd_secret_equal(const char *a, const char *b);
