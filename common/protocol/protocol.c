#include "common/protocol/protocol.h"

#include "common/base/file.h"
#include "common/base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

bool qd_address_parse(qd_address *address, const char *text)
{
    if (!text || strlen(text) >= sizeof address->text)
        return false;
    const char *end = text;
    while (isalnum((unsigned char)*end) || *end == '.' || *end == '-' || *end == '_')
        end++;
    int64_t port = 0;
    if (end == text || *end != ':' || !isdigit((unsigned char)end[1]) ||
        !qd_parse_integer(end + 1, 1, 65535, &port))
        return false;
    snprintf(address->text, sizeof address->text, "%s", text);
    return true;
}

static bool take_token(qd_token *token, const char *text, size_t size, qd_error *err)
{
    while (size && isspace((unsigned char)text[size - 1]))
        size--;
    for (; size && isspace((unsigned char)*text); size--)
        text++;
    if (size >= sizeof token->text)
        return qd_reject(err, "a token has at most %zu characters", sizeof token->text - 1);
    for (size_t i = 0; i < size; i++)
        if (!isgraph((unsigned char)text[i]))
            return qd_reject(err, "a token is one line of plain ASCII, without spaces or a "
                                  "byte-order mark");
    snprintf(token->text, sizeof token->text, "%.*s", (int)size, text);
    return true;
}

bool qd_token_load(qd_token *token, const char *file, qd_error *err)
{
    *token = (qd_token){0};
    if (!file) {
        const char *value = getenv(QD_TOKEN_VARIABLE);
        return !value || take_token(token, value, strlen(value), err) ||
               qd_wrap(err, QD_TOKEN_VARIABLE);
    }
    qd_mapping contents = {0};
    if (!qd_file_map(&contents, file, err))
        return false;
    bool ok = take_token(token, contents.data, contents.size, err) &&
              (*token->text || qd_reject(err, "the token file is empty"));
    qd_mapping_release(&contents);
    return ok || qd_wrap(err, "%s", file);
}

qd_digest qd_token_proof(const qd_token *token, const char *nonce, const char *client_id)
{
    char claim[256];
    snprintf(claim, sizeof claim, "quadrille hello %.64s %.64s", nonce, client_id);
    return qd_digest_keyed(token->text, claim);
}
