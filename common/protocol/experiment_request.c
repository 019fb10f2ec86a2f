#include "common/protocol/experiment_request.h"

#include "common/base/json.h"
#include "common/grid/grid.h"
#include "common/grid/regions.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *const blob_keys[QD_BLOB_COUNT] = {"data", "extractor", "reference", "pretrained",
                                                     "regions"};

cJSON *qd_experiment_request_to_json(const qd_experiment_request *order, const qd_config *config)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "protocol", QD_PROTOCOL);
    cJSON_AddStringToObject(json, "run", order->run.text);
    cJSON_AddNumberToObject(json, "epoch", order->deployment);
    cJSON_AddStringToObject(json, "client", order->client.text);
    cJSON_AddBoolToObject(json, "managed", order->managed);
    if (order->restored) {
        cJSON *restore = cJSON_AddObjectToObject(json, "restore");
        cJSON_AddNumberToObject(restore, "iteration", order->start);
        qd_json_add_exact(restore, "learning_rate", order->earlier_rate);
    }
    cJSON_AddItemToObject(json, "config", qd_config_to_json(config));
    for (int i = 0; i < QD_BLOB_COUNT; i++)
        if (*order->blobs[i].text)
            cJSON_AddStringToObject(json, blob_keys[i], order->blobs[i].text);
    if (order->class_names)
        cJSON_AddItemToObject(json, "class_names", cJSON_Duplicate(order->class_names, true));
    cJSON *clients = cJSON_AddArrayToObject(json, "clients");
    for (int i = 0; i < order->client_count; i++) {
        cJSON *client = cJSON_CreateObject();
        cJSON_AddStringToObject(client, "address", order->clients[i].address.text);
        cJSON_AddBoolToObject(client, "auth", order->clients[i].wants_token);
        cJSON_AddItemToArray(clients, client);
    }
    cJSON_AddNumberToObject(json, "self", order->self);
    cJSON_AddItemToObject(json, "owners",
                          cJSON_CreateIntArray(order->owners, qd_grid_of(config).cells));
    return json;
}

static bool read_identity(qd_experiment_request *order, const cJSON *json, qd_error *err)
{
    int protocol = 0;
    if (!qd_json_integer(json, "protocol", 0, INT32_MAX, &protocol, err))
        return false;
    if (protocol < 1 || protocol > QD_PROTOCOL)
        return qd_reject(err, "the master speaks protocol %d, and this client %d", protocol,
                         QD_PROTOCOL);
    const char *run = qd_json_text(json, "run");
    if (!run || strlen(run) != sizeof order->run.text - 1 || run[strspn(run, "0123456789abcdef")])
        return qd_reject(err, "'run' must be 32 hexadecimal digits");
    memcpy(order->run.text, run, sizeof order->run.text);
    const char *client = qd_json_text(json, "client");
    snprintf(order->client.text, sizeof order->client.text, "%s", client ? client : "");
    order->managed = qd_json_flag(json, "managed");
    return qd_json_integer(json, "epoch", 1, INT32_MAX, &order->deployment, err);
}

static bool read_restore(qd_experiment_request *order, const qd_config *config, const cJSON *json,
                         qd_error *err)
{
    order->restored = json;
    order->earlier_rate = qd_json_number(json, "learning_rate");
    return !json || (qd_json_integer(json, "iteration", 0, config->trainer.n_iterations,
                                     &order->start, err) &&
                     ((order->earlier_rate >= 0 && isfinite(order->earlier_rate)) ||
                      qd_reject(err, "'learning_rate' must be a number from 0 up")));
}

static bool read_blobs(qd_experiment_request *order, const qd_config *config, const cJSON *json,
                       qd_error *err)
{
    for (int i = 0; i < QD_BLOB_COUNT; i++) {
        bool needed = i == QD_BLOB_PRETRAINED ? qd_json_item(json, blob_keys[i]) != NULL
                      : i == QD_BLOB_REGIONS  ? qd_has_regions(config)
                                              : i == QD_BLOB_DATA || config->score.enabled;
        if (needed && !qd_digest_parse(&order->blobs[i], qd_json_text(json, blob_keys[i])))
            return qd_reject(err, "'%s' must be a SHA-256 in hexadecimal", blob_keys[i]);
    }
    return true;
}

/* They are checked once the data is open. */
static bool read_class_names(qd_experiment_request *order, const cJSON *json, qd_error *err)
{
    const cJSON *names = qd_json_item(json, "class_names");
    order->class_names = cJSON_Duplicate(names, true);
    return !names || order->class_names || qd_fail(err, "out of memory");
}

static bool read_clients(qd_experiment_request *order, const cJSON *json, qd_error *err)
{
    const cJSON *clients = qd_json_item(json, "clients");
    int count = cJSON_GetArraySize(clients);
    if (!cJSON_IsArray(clients) || count < 1 || count > QD_MAX_CELLS)
        return qd_reject(err, "'clients' must list 1 to %d clients", QD_MAX_CELLS);
    order->clients = qd_alloc(count, sizeof *order->clients, err);
    if (!order->clients)
        return false;
    for (const cJSON *client = clients->child; client; client = client->next) {
        qd_peer *peer = &order->clients[order->client_count++];
        peer->wants_token = qd_json_flag(client, "auth");
        if (!qd_address_parse(&peer->address, qd_json_text(client, "address")))
            return qd_reject(err, "a client's 'address' must be HOST:PORT");
    }
    return qd_json_integer(json, "self", 0, count - 1, &order->self, err);
}

static bool read_owners(qd_experiment_request *order, int cells, const cJSON *json, qd_error *err)
{
    const cJSON *owners = qd_json_item(json, "owners");
    if (!cJSON_IsArray(owners) || cJSON_GetArraySize(owners) != cells)
        return qd_reject(err, "'owners' must name a client for each of the %d cells", cells);
    order->owners = qd_alloc(cells, sizeof *order->owners, err);
    if (!order->owners)
        return false;
    int cell = 0, own = 0;
    for (const cJSON *owner = owners->child; owner; owner = owner->next) {
        if (!qd_json_is_integer(owner, 0, order->client_count - 1))
            return qd_reject(err, "'owners' must hold indexes into 'clients'");
        order->owners[cell++] = owner->valueint;
        own += owner->valueint == order->self;
    }
    return own || qd_reject(err, "'owners' gives this client no cell");
}

bool qd_experiment_request_from_json(qd_experiment_request *order, qd_config *config,
                                     const cJSON *json, qd_error *err)
{
    *order = (qd_experiment_request){0};
    if (!read_identity(order, json, err) ||
        !qd_config_from_json(config, qd_json_item(json, "config"), err))
        return false;
    if (!config->grid.size || (config->score.enabled && !config->score.period))
        return qd_reject(err, "the config's grid.size and score.period must not be auto");
    return read_restore(order, config, qd_json_item(json, "restore"), err) &&
           read_blobs(order, config, json, err) && read_class_names(order, json, err) &&
           read_clients(order, json, err) &&
           read_owners(order, qd_grid_of(config).cells, json, err);
}

void qd_experiment_request_release(qd_experiment_request *order)
{
    cJSON_Delete(order->class_names);
    free(order->clients);
    free(order->owners);
    *order = (qd_experiment_request){0};
}
