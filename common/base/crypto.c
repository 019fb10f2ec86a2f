#include "common/base/crypto.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <string.h>

static void write_hex(char *text, const unsigned char *raw, size_t size)
{
    for (size_t i = 0; i < size; i++)
        snprintf(text + 2 * i, 3, "%02x", raw[i]);
}

bool qd_id_make(qd_id *id, qd_error *err)
{
    unsigned char raw[16];
    if (RAND_bytes(raw, sizeof raw) != 1)
        return qd_fail(err, "the system gives no random numbers");
    write_hex(id->text, raw, sizeof raw);
    return true;
}

qd_digest qd_digest_of(const void *data, size_t size)
{
    unsigned char raw[SHA256_DIGEST_LENGTH] = {0};
    qd_digest digest;
    SHA256(data, size, raw);
    write_hex(digest.text, raw, sizeof raw);
    return digest;
}

qd_digest qd_digest_keyed(const char *key, const char *text)
{
    unsigned char raw[SHA256_DIGEST_LENGTH] = {0};
    qd_digest digest;
    HMAC(EVP_sha256(), key, (int)strlen(key), (const unsigned char *)text, strlen(text), raw, NULL);
    write_hex(digest.text, raw, sizeof raw);
    return digest;
}

bool qd_digest_parse(qd_digest *digest, const char *text)
{
    size_t length = sizeof digest->text - 1;
    if (!text || strlen(text) != length || strspn(text, "0123456789abcdef") != length)
        return false;
    memcpy(digest->text, text, sizeof digest->text);
    return true;
}

bool qd_secret_equal(const char *a, const char *b)
{
    qd_digest first = qd_digest_of(a, strlen(a)), second = qd_digest_of(b, strlen(b));
    return CRYPTO_memcmp(first.text, second.text, sizeof first.text) == 0;
}
