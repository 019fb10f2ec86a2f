#include "common/config/client_nodes.h"

#include "common/base/text.h"
#include "common/config/value.h"

#include <assert.h>
#include <stdlib.h>

static const qd_client_node default_node = {"127.0.0.1", 5000, 5000};
static const char *const part_names[] = {"address", "port", NULL};
static const qd_setting parts[] = {
    {.type = QD_TYPE_HOST,
     .offset = offsetof(qd_client_node, address),
     .size = sizeof default_node.address},
    {.type = QD_TYPE_PORTS, .offset = offsetof(qd_client_node, first_port)},
};

static_assert(offsetof(qd_client_node, last_port) ==
                  offsetof(qd_client_node, first_port) + sizeof(int),
              "QD_TYPE_PORTS fills two adjacent ints");

static bool read_node(qd_client_node *node, const qd_branch *entry, const char *list_key, int index,
                      qd_error *err)
{
    char key[QD_MAX_KEY_SIZE];
    int used = snprintf(key, sizeof key, "%s[%d]", list_key, index);
    *node = default_node;
    if (entry->value->kind != QD_TREE_MAPPING) {
        qd_tree_mismatch(entry->value, "{address: HOST, port: PORT}", err);
        return qd_wrap_at(err, entry->place, key);
    }
    for (const qd_branch *given = entry->value->first; given; given = given->next) {
        snprintf(key + used, sizeof key - used, ".%s", given->key);
        int part = qd_name_index(part_names, given->key);
        if (part < 0)
            return qd_reject_at(err, given->place, key,
                                "unknown key; did you mean %s? An entry has address and port",
                                qd_name_nearest(part_names, given->key));
        if (given->value->kind != QD_TREE_EMPTY &&
            !qd_value_read(&parts[part], given->value, (char *)node + parts[part].offset, err))
            return qd_wrap_at(err, given->place, key);
    }
    return true;
}

static bool read_nodes(qd_config *config, const qd_branch *list, const char *key, qd_error *err)
{
    if (list->value->kind != QD_TREE_LIST) {
        qd_tree_mismatch(list->value, "a list, each entry starting with \"- \"", err);
        return qd_wrap_at(err, list->place, key);
    }
    if (!list->value->count)
        return true;
    qd_client_node *nodes = qd_alloc(list->value->count, sizeof *nodes, err);
    if (!nodes)
        return false;
    config->distribution.client_nodes = nodes;
    int count = 0, clients = 0;
    for (const qd_branch *entry = list->value->first; entry; entry = entry->next, count++) {
        if (!read_node(&nodes[count], entry, key, count, err))
            return false;
        clients += nodes[count].last_port - nodes[count].first_port + 1;
        if (clients > QD_MAX_CELLS)
            return qd_reject_at(err, entry->place, key, "more than %d clients", QD_MAX_CELLS);
    }
    config->distribution.client_node_count = count;
    return true;
}

static void write_nodes(const qd_config *config, int indent, qd_bytes *out)
{
    for (int i = 0; i < config->distribution.client_node_count; i++) {
        const char *node = (const char *)&config->distribution.client_nodes[i];
        for (int part = 0; part_names[part]; part++) {
            qd_bytes_printf(out, "\n%*s%c %s: ", indent, "", part ? ' ' : '-', part_names[part]);
            qd_value_write(&parts[part], node + parts[part].offset, out);
        }
    }
}

static void release_nodes(qd_config *config)
{
    free(config->distribution.client_nodes);
    config->distribution.client_nodes = NULL;
    config->distribution.client_node_count = 0;
}

const qd_codec qd_nodes_codec = {"a list of {address, port}", read_nodes, write_nodes,
                                 release_nodes};
