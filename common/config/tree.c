#include "common/config/tree.h"

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/config/syntax.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <yaml.h>

typedef struct anchor {
    const char *name;
    const qd_tree *value;
    int weight; /* the number of values that it stands for */
    struct anchor *older;
} anchor;

/* What lasts across includes. */
typedef struct {
    qd_tree_pool *pool;
    qd_error *err;
    bool may_include;
    int nesting;
    char key[QD_MAX_KEY_SIZE]; /* dotted, of the value that is being read */
} reading;

/* One file or text. */
typedef struct source {
    reading *reading;
    const char *origin;
    bool is_file;
    dev_t device;
    ino_t inode;
    const struct source *includer;
    qd_mapping contents;
    yaml_parser_t parser;
    yaml_event_t event; /* the current one */
    anchor *anchors;
    int anchor_count;
} source;

#define refuse(from, place, ...)                                                                   \
    qd_reject_at((from)->reading->err, place, (from)->reading->key, __VA_ARGS__)

static bool read_value(source *from, const qd_tree **out);
static bool read_document(source *from, const qd_tree **out);

static void *allocate(reading *state, size_t size)
{
    void *memory = qd_alloc(1, size, state->err);
    qd_bytes_append(&state->pool->allocations, &memory, sizeof memory);
    if (qd_bytes_check(&state->pool->allocations, state->err))
        return memory;
    free(memory);
    return NULL;
}

static const char *join_text(reading *state, const char *head, size_t head_size, const char *tail)
{
    size_t size = head_size + strlen(tail) + 1;
    char *text = allocate(state, size);
    if (text)
        memcpy(mempcpy(text, head, head_size), tail, size - head_size);
    return text;
}

static const char *copy_text(reading *state, const yaml_char_t *text)
{
    return join_text(state, "", 0, (const char *)text);
}

static qd_config_location place_at(const source *from, size_t line_index)
{
    return (qd_config_location){from->origin, from->is_file ? (int)line_index + 1 : 0};
}

static qd_config_location here(const source *from)
{
    return place_at(from, from->event.start_mark.line);
}

static bool explain_syntax_error(source *from)
{
    size_t line = qd_syntax_explain(&from->parser, from->contents, from->reading->err);
    /* The parser looks ahead, so in a file the current key may not be the one at fault. */
    return qd_wrap_at(from->reading->err, place_at(from, line),
                      from->is_file ? "" : from->reading->key);
}

static bool advance(source *from)
{
    yaml_event_delete(&from->event);
    return yaml_parser_parse(&from->parser, &from->event) || explain_syntax_error(from);
}

static bool count_values(source *from, int count)
{
    qd_tree_pool *pool = from->reading->pool;
    pool->values += count;
    return pool->values <= QD_MAX_YAML_VALUES ||
           refuse(from, here(from), "more than %d values, with aliases and includes expanded",
                  QD_MAX_YAML_VALUES);
}

/* Maps the file, unless that closes a cycle of includes or passes a limit. */
static bool open_file(source *file)
{
    qd_error *err = file->reading->err;
    struct stat info;
    if (!qd_file_map(&file->contents, file->origin, err))
        return false;
    if (stat(file->origin, &info) == 0) {
        file->device = info.st_dev;
        file->inode = info.st_ino;
    }
    int depth = 0;
    for (const source *outer = file->includer; outer; outer = outer->includer, depth++)
        if (outer->is_file && outer->device == file->device && outer->inode == file->inode)
            return qd_reject(err, "including %s makes a cycle", file->origin);
    if (depth > QD_MAX_INCLUDE_DEPTH)
        return qd_reject(err, "includes are nested more than %d deep", QD_MAX_INCLUDE_DEPTH);
    file->reading->pool->bytes_read += file->contents.size;
    return file->reading->pool->bytes_read <= QD_MAX_YAML_BYTES ||
           qd_reject(err, "%s is too large: a config and its includes may hold %d bytes",
                     file->origin, QD_MAX_YAML_BYTES);
}

static bool read_file(reading *state, const char *path, const source *includer, const qd_tree **out)
{
    source file = {.reading = state, .origin = path, .is_file = true, .includer = includer};
    bool opened = open_file(&file);
    if (!opened && includer)
        qd_config_location_prefix(state->err, here(includer), state->key);
    bool ok = opened && read_document(&file, out);
    qd_mapping_release(&file.contents);
    return ok;
}

static bool read_include(source *from, const qd_tree **out)
{
    if (!from->reading->may_include)
        return refuse(from, here(from), "!include is not allowed here");
    if (from->event.type != YAML_SCALAR_EVENT || !from->event.data.scalar.length)
        return refuse(from, here(from), "!include needs one file name");
    const char *name = (const char *)from->event.data.scalar.value;
    const char *slash = from->is_file && *name != '/' ? strrchr(from->origin, '/') : NULL;
    size_t folder_size = slash ? (size_t)(slash + 1 - from->origin) : 0;
    const char *path = join_text(from->reading, from->origin, folder_size, name);
    return path && read_file(from->reading, path, from, out);
}

static bool read_alias(source *from, const qd_tree **out)
{
    const char *name = (const char *)from->event.data.alias.anchor;
    /* An anchor is known only once its value has ended, so no alias can form a cycle. */
    for (const anchor *known = from->anchors; known; known = known->older)
        if (strcmp(known->name, name) == 0) {
            *out = known->value;
            return count_values(from, known->weight);
        }
    return refuse(from, here(from), "the alias *%.60s has no finished anchor above it in this file",
                  name);
}

static bool add_anchor(source *from, const char *name, const qd_tree *value, int weight)
{
    if (++from->anchor_count > QD_MAX_YAML_NAMES)
        return refuse(from, here(from), "more than %d anchors", QD_MAX_YAML_NAMES);
    anchor *added = allocate(from->reading, sizeof *added);
    if (!added)
        return false;
    *added = (anchor){name, value, weight, from->anchors};
    from->anchors = added;
    return true;
}

static bool read_scalar(source *from, qd_tree *tree)
{
    static const char *const nulls[] = {"~", "null", "Null", "NULL", NULL};
    const char *text = (const char *)from->event.data.scalar.value;
    if (strlen(text) != from->event.data.scalar.length)
        return refuse(from, here(from), "the text holds a NUL character");
    if (!*text || (from->event.data.scalar.plain_implicit && qd_name_index(nulls, text) >= 0))
        return true;
    tree->kind = QD_TREE_SCALAR;
    tree->text = copy_text(from->reading, from->event.data.scalar.value);
    return tree->text != NULL;
}

/* Appends a copy of the branch at *end, and moves *end past it. */
static bool append(source *from, qd_tree *tree, qd_branch ***end, qd_branch branch)
{
    int most = from->reading->pool->most_keys ? from->reading->pool->most_keys : QD_MAX_YAML_NAMES;
    if (tree->kind == QD_TREE_MAPPING && tree->count == most)
        return refuse(from, branch.place, "more than %d keys in one mapping", most);
    qd_branch *added = allocate(from->reading, sizeof *added);
    if (!added)
        return false;
    *added = (qd_branch){branch.key, branch.place, branch.value, NULL};
    **end = added;
    *end = &added->next;
    tree->count++;
    return true;
}

static bool read_list(source *from, qd_tree *tree)
{
    tree->kind = QD_TREE_LIST;
    for (qd_branch **end = &tree->first; advance(from);) {
        if (from->event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        qd_branch item = {.place = here(from)};
        if (!read_value(from, &item.value) || !append(from, tree, &end, item))
            break;
    }
    return false;
}

static const qd_branch *find_key(const qd_tree *mapping, const char *key)
{
    const qd_branch *branch = mapping->first;
    while (branch && strcmp(branch->key, key) != 0)
        branch = branch->next;
    return branch;
}

static bool merge_one(source *from, qd_tree *tree, qd_branch ***end, const qd_branch *merged)
{
    if (merged->value->kind != QD_TREE_MAPPING && merged->value->kind != QD_TREE_EMPTY)
        return refuse(from, merged->place, "<< takes a mapping or a list of mappings");
    for (const qd_branch *branch = merged->value->first; branch; branch = branch->next)
        if (!find_key(tree, branch->key) && !append(from, tree, end, *branch))
            return false;
    return true;
}

/* A mapping's own keys win over merged ones, and earlier merges over later ones. */
static bool merge(source *from, qd_tree *tree, qd_branch ***end, const qd_branch *merged)
{
    if (merged->value->kind != QD_TREE_LIST)
        return merge_one(from, tree, end, merged);
    for (const qd_branch *item = merged->value->first; item; item = item->next)
        if (!merge_one(from, tree, end, item))
            return false;
    return true;
}

/* Reads a key and its value. The key must be new to `tree`; `merged` is its << so far. */
static bool read_pair(source *from, const qd_tree *tree, const qd_branch *merged, qd_branch *pair)
{
    reading *state = from->reading;
    if (from->event.type != YAML_SCALAR_EVENT || !from->event.data.scalar.length ||
        from->event.data.scalar.tag)
        return refuse(from, here(from), "a key must be a plain name");
    qd_tree name = {.text = "null"};
    if (!read_scalar(from, &name))
        return false;
    if (strstr(name.text, QD_NO_BREAK_SPACE))
        return refuse(from, here(from), QD_NO_BREAK_SPACE_ADVICE);
    *pair = (qd_branch){.key = name.text, .place = here(from)};
    bool merges = strcmp(pair->key, "<<") == 0;
    size_t used = strlen(state->key);
    if (!merges)
        snprintf(state->key + used, sizeof state->key - used, "%s%s", used ? "." : "", pair->key);
    const qd_branch *earlier = merges && merged->key ? merged : find_key(tree, pair->key);
    if (earlier)
        return refuse(from, pair->place, "%s is given twice; first at %s",
                      merges ? "<<" : "the key", qd_config_location_label_of(earlier->place).text);
    bool ok = advance(from) && read_value(from, &pair->value);
    state->key[used] = '\0';
    return ok;
}

static bool read_mapping(source *from, qd_tree *tree)
{
    tree->kind = QD_TREE_MAPPING;
    qd_branch merged = {0};
    for (qd_branch **end = &tree->first; advance(from);) {
        if (from->event.type == YAML_MAPPING_END_EVENT)
            return !merged.key || merge(from, tree, &end, &merged);
        qd_branch pair;
        if (!read_pair(from, tree, &merged, &pair))
            break;
        if (strcmp(pair.key, "<<") == 0)
            merged = pair;
        else if (!append(from, tree, &end, pair))
            break;
    }
    return false;
}

static qd_tree *new_tree(source *from)
{
    qd_tree *tree = allocate(from->reading, sizeof *tree);
    if (tree)
        *tree = (qd_tree){.kind = QD_TREE_EMPTY, .place = here(from), .text = ""};
    return tree;
}

static bool read_tagged(source *from, const char *tag, const qd_tree **out)
{
    /* YAML's own tags are passed over: a setting's type says how its text is read. */
    static const char *const standard[] = {YAML_STR_TAG,  YAML_INT_TAG, YAML_FLOAT_TAG,
                                           YAML_BOOL_TAG, YAML_SEQ_TAG, YAML_MAP_TAG,
                                           NULL};
    if (tag && strcmp(tag, "!include") == 0)
        return read_include(from, out);
    if (tag && qd_name_index(standard, tag) < 0)
        return refuse(from, here(from), "unknown tag %.60s; the only one is !include", tag);
    qd_tree *tree = new_tree(from);
    *out = tree;
    if (!tree)
        return false;
    if (from->event.type == YAML_SCALAR_EVENT)
        return read_scalar(from, tree);
    if (++from->reading->nesting > QD_MAX_YAML_NESTING)
        return refuse(from, here(from), "nested more than %d deep", QD_MAX_YAML_NESTING);
    bool ok = from->event.type == YAML_SEQUENCE_START_EVENT ? read_list(from, tree)
                                                            : read_mapping(from, tree);
    from->reading->nesting--;
    return ok;
}

/* Starts on the value's first event, and ends on its last. */
static bool read_value(source *from, const qd_tree **out)
{
    const yaml_event_t *event = &from->event;
    const yaml_char_t *name = NULL, *tag = NULL;
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(from, out);
    if (event->type == YAML_SCALAR_EVENT) {
        name = event->data.scalar.anchor;
        tag = event->data.scalar.tag;
    } else if (event->type == YAML_SEQUENCE_START_EVENT) {
        name = event->data.sequence_start.anchor;
        tag = event->data.sequence_start.tag;
    } else {
        name = event->data.mapping_start.anchor;
        tag = event->data.mapping_start.tag;
    }
    const char *kept_name = name ? copy_text(from->reading, name) : NULL;
    if (name && !kept_name)
        return false;
    int values_before = from->reading->pool->values;
    if (!count_values(from, 1) || !read_tagged(from, (const char *)tag, out))
        return false;
    return !kept_name ||
           add_anchor(from, kept_name, *out, from->reading->pool->values - values_before);
}

/* Empty documents, such as a closing --- leaves, do not count. */
static bool read_stream(source *from, const qd_tree **out)
{
    *out = new_tree(from);
    if (!*out)
        return false;
    while (advance(from)) {
        if (from->event.type == YAML_STREAM_END_EVENT)
            return true;
        if (from->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        qd_config_location start = here(from);
        const qd_tree *document = NULL;
        if (!advance(from) || !read_value(from, &document))
            break;
        if (document->kind == QD_TREE_EMPTY)
            continue;
        if ((*out)->kind != QD_TREE_EMPTY)
            return refuse(from, start, "a second YAML document starts here; a config is one");
        *out = document;
    }
    return false;
}

static bool read_document(source *from, const qd_tree **out)
{
    if (!yaml_parser_initialize(&from->parser))
        return qd_fail(from->reading->err, "out of memory");
    yaml_parser_set_input_string(&from->parser, (const unsigned char *)from->contents.data,
                                 from->contents.size);
    bool ok = read_stream(from, out);
    yaml_event_delete(&from->event);
    yaml_parser_delete(&from->parser);
    return ok;
}

const qd_tree *qd_tree_read_file(qd_tree_pool *pool, const char *path, qd_error *err)
{
    reading state = {.pool = pool, .err = err, .may_include = true};
    const qd_tree *tree = NULL;
    return read_file(&state, path, NULL, &tree) ? tree : NULL;
}

const qd_tree *qd_tree_read_text(qd_tree_pool *pool, const char *text, const char *origin,
                                 const char *key, bool may_include, qd_error *err)
{
    reading state = {.pool = pool, .err = err, .may_include = may_include};
    snprintf(state.key, sizeof state.key, "%s", key);
    source from = {.reading = &state, .origin = origin, .contents = {text, strlen(text)}};
    const qd_tree *tree = NULL;
    return read_document(&from, &tree) ? tree : NULL;
}

void qd_tree_pool_release(qd_tree_pool *pool)
{
    void **allocations = (void **)pool->allocations.data;
    for (size_t i = 0; i < pool->allocations.size / sizeof *allocations; i++)
        free(allocations[i]);
    qd_bytes_release(&pool->allocations);
    *pool = (qd_tree_pool){0};
}

bool qd_tree_mismatch(const qd_tree *tree, const char *expected, qd_error *err)
{
    if (tree->kind == QD_TREE_SCALAR)
        return qd_reject(err, "expected %s, found \"%.80s\"", expected, tree->text);
    if (tree->kind == QD_TREE_LIST)
        return qd_reject(err, "expected %s, found a list of %d", expected, tree->count);
    return qd_reject(err, "expected %s, found %s", expected,
                     tree->kind == QD_TREE_EMPTY ? "nothing" : "a mapping");
}
