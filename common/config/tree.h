/* YAML as a tree that remembers where each key stood, with includes, aliases and merges resolved.
 */
#pragma once

#include "common/base/bytes.h"
#include "common/config/location.h"

enum {
    QD_MAX_YAML_BYTES = 1 << 20, /* of all files that are read into one pool */
    QD_MAX_YAML_VALUES = 100000, /* in one pool, an alias counting as all that it stands for */
    QD_MAX_YAML_NESTING = 32,
    QD_MAX_YAML_NAMES = 256, /* keys in a mapping, and anchors in a file */
    QD_MAX_INCLUDE_DEPTH = 8,
    QD_MAX_KEY_SIZE = 256,
};

typedef enum { QD_TREE_EMPTY, QD_TREE_SCALAR, QD_TREE_LIST, QD_TREE_MAPPING } qd_tree_kind;

typedef struct qd_tree qd_tree;

typedef struct qd_branch {
    const char *key; /* NULL in a list */
    qd_config_location place;
    const qd_tree *value;
    struct qd_branch *next;
} qd_branch;

struct qd_tree {
    qd_tree_kind kind;
    qd_config_location place;
    const char *text; /* "" unless it is a scalar */
    qd_branch *first;
    int count;
};

/* Owns the trees that are read into it. Starts zeroed. */
typedef struct {
    int most_keys; /* in a mapping; 0 is QD_MAX_YAML_NAMES */
    qd_bytes allocations;
    size_t bytes_read;
    int values;
} qd_tree_pool;

/* Both return NULL on failure. Their places borrow `path` and `origin`. */
const qd_tree *qd_tree_read_file(qd_tree_pool *pool, const char *path, qd_error *err);
/* Reads the value of `key`. Includes, if allowed, are from the working directory. */
const qd_tree *qd_tree_read_text(qd_tree_pool *pool, const char *text, const char *origin,
                                 const char *key, bool may_include, qd_error *err);
void qd_tree_pool_release(qd_tree_pool *pool);

/* Rejects the tree as "expected WHAT, found ...". */
bool qd_tree_mismatch(const qd_tree *tree, const char *expected, qd_error *err);
