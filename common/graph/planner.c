/* Turns a graph into a program. It prunes the nodes that no output needs, lets values share memory
 * where that saves a copy, and packs the rest into a workspace by their lifetimes. */
#include "common/graph/op_table.h"
#include "common/graph/program.h"

#include <limits.h>
#include <stdlib.h>

enum { FOR_EVER = INT_MAX };

/* Each value starts with a buffer of its own, and may move into another's. */
typedef struct {
    bool needed;
    int last_read;    /* of the value or a view of it */
    qd_value host;    /* the value whose buffer it lies in; itself if it has its own */
    size_t row_words; /* for each row, how far into that */
    /* Of its own buffer. */
    int first_use, last_use;
    qd_location place;
} usage;

typedef struct {
    qd_program *program;
    usage *values;
} planner;

static bool is_view(const qd_node *node)
{
    return node->op == QD_OP_RESHAPE || node->op == QD_OP_BATCHES;
}

static void prune(const planner *p)
{
    for (qd_value value = p->program->count; value > 0; value--) {
        const qd_node *node = &p->program->nodes[value];
        usage *own = &p->values[value];
        if (!own->needed)
            continue;
        bool writes_parts = !qd_ops[node->op].optional_parts;
        for (int i = 0; i < QD_MAX_PARTS; i++)
            writes_parts |= p->values[node->parts[i]].needed;
        for (int i = 0; i < QD_MAX_PARTS && node->parts[i]; i++)
            p->values[node->parts[i]].needed = writes_parts;
        for (int i = 0; i < QD_MAX_INPUTS; i++) {
            usage *input = &p->values[node->in[i]];
            input->needed = node->in[i];
            if (node->op != QD_OP_PART)
                input->last_read = QD_MAX(input->last_read, is_view(node) ? own->last_read : value);
        }
    }
}

/* The value that owns the buffer, and how far into that this one lies. */
static qd_value owner_of(const planner *p, qd_value value, size_t *row_words)
{
    for (; p->values[value].host != value; value = p->values[value].host)
        *row_words += p->values[value].row_words;
    return value;
}

static usage *buffer_of(const planner *p, qd_value value)
{
    return &p->values[owner_of(p, value, &(size_t){0})];
}

static void move_into(const planner *p, qd_value guest, qd_value host, size_t row_words)
{
    usage *moved = &p->values[guest], *buffer = buffer_of(p, host);
    moved->host = host;
    moved->row_words = row_words;
    buffer->first_use = QD_MIN(buffer->first_use, moved->first_use);
    buffer->last_use = QD_MAX(buffer->last_use, moved->last_use);
}

/* The owner of the value's buffer, if the value fills that and it can still lie anywhere; else 0.
 */
static qd_value movable(const planner *p, qd_value value)
{
    qd_value owner = owner_of(p, value, &(size_t){0});
    const qd_node *nodes = p->program->nodes;
    bool fills = qd_extent_words(nodes[owner].size, 1) == qd_extent_words(nodes[value].size, 1);
    return fills && p->values[owner].place.binding == QD_IN_WORKSPACE ? owner : 0;
}

static bool may_overwrite(const planner *p, qd_value value)
{
    const qd_node *node = &p->program->nodes[value];
    const usage *buffer = buffer_of(p, node->in[0]);
    for (int i = 1; i < QD_MAX_INPUTS; i++)
        if (node->in[i] && buffer_of(p, node->in[i]) == buffer)
            return false;
    return buffer->place.binding == QD_IN_WORKSPACE && buffer->last_use == value;
}

static void share_memory(const planner *p, qd_value value)
{
    const qd_node *node = &p->program->nodes[value];
    qd_placement placement = qd_ops[node->op].placement;
    usage *own = &p->values[value];
    size_t sample = qd_shape_size(node->size.shape);
    own->host = value;
    own->first_use = node->op == QD_OP_PART ? node->in[0] : value;
    own->last_use = QD_MAX(own->last_read, own->first_use);
    own->place = node->op == QD_OP_INPUT ? (qd_location){node->with.binding, node->with.offset}
                                         : (qd_location){QD_IN_WORKSPACE};
    if (is_view(node)) {
        own->last_use = own->last_read;
        move_into(p, value, node->in[0], node->with.first * sample);
    } else if (node->op == QD_OP_JOIN_BATCHES) {
        for (int i = 0, batches = 0; i < 2;
             batches += p->program->nodes[node->in[i++]].size.batches) {
            qd_value owner = movable(p, node->in[i]);
            if (owner)
                move_into(p, owner, value, batches * sample);
        }
    } else if (placement != QD_SEPARATE && may_overwrite(p, value)) {
        move_into(p, value, node->in[0], 0);
    } else {
        p->program->plan[value].copies = placement == QD_OVERWRITES;
    }
}

typedef struct {
    size_t words;
    int first_use, last_use;
    qd_location *place;
} block;

static int by_falling_size(const void *left, const void *right)
{
    const block *a = left, *b = right;
    if (a->words != b->words)
        return a->words < b->words ? 1 : -1;
    return a->first_use != b->first_use ? a->first_use - b->first_use : a->last_use - b->last_use;
}

/* The largest first, each as low as those allow that are in use at the same time. */
static size_t pack(block *blocks, int count)
{
    size_t end = 0;
    qsort(blocks, count, sizeof *blocks, by_falling_size);
    for (block *b = blocks; b < blocks + count; b++) {
        size_t at = 0;
        for (int i = 0; i < b - blocks; i++) {
            const block *other = &blocks[i];
            size_t taken = other->place->offset;
            if (other->first_use <= b->last_use && b->first_use <= other->last_use &&
                taken < at + b->words && at < taken + other->words) {
                at = taken + other->words;
                i = -1;
            }
        }
        *b->place = (qd_location){QD_IN_WORKSPACE, at};
        end = QD_MAX(end, at + b->words);
    }
    return end;
}

static void assign_workspace(const planner *p, block *blocks)
{
    qd_program *program = p->program;
    int count = 0;
    for (qd_value value = 1; value <= program->count; value++) {
        const qd_node *node = &program->nodes[value];
        usage *own = &p->values[value];
        size_t words = qd_aligned_words(qd_extent_words(node->size, program->most_rows));
        size_t scratch = qd_aligned_words(qd_extent_words(node->scratch, program->most_rows));
        if (own->needed && own->host == value && own->place.binding == QD_IN_WORKSPACE)
            blocks[count++] = (block){words, own->first_use, own->last_use, &own->place};
        if (own->needed && scratch)
            blocks[count++] = (block){scratch, value, value, &program->plan[value].scratch};
    }
    program->workspace_words = pack(blocks, count);
}

/* Each output is the node that copies it, among the last. It is made in its place where it can be,
 * and the copy then falls away. */
static void place_outputs(const planner *p, const qd_output *outputs, int count)
{
    for (int i = 0; i < count; i++) {
        qd_value copy = p->program->count - count + 1 + i, owner = movable(p, outputs[i].value);
        qd_location place = {outputs[i].binding, outputs[i].offset};
        p->values[copy] = (usage){.needed = !owner, .host = copy, .place = place};
        if (owner)
            p->values[owner].place = place;
    }
}

static void plan(const planner *p, const qd_output *outputs, int count, block *blocks)
{
    qd_program *program = p->program;
    for (int i = 0; i < count; i++)
        p->values[outputs[i].value] = (usage){.needed = true, .last_read = FOR_EVER};
    prune(p);
    for (qd_value value = 0; value <= program->count; value++) {
        program->plan[value] = (qd_planned_node){{QD_NOWHERE}, {QD_NOWHERE}};
        if (p->values[value].needed)
            share_memory(p, value);
    }
    place_outputs(p, outputs, count);
    assign_workspace(p, blocks);
    for (qd_value value = 1; value <= program->count; value++) {
        size_t row_words = 0;
        if (!p->values[value].needed)
            continue;
        program->plan[value].value = p->values[owner_of(p, value, &row_words)].place;
        program->plan[value].value.row_words = row_words;
    }
}

void qd_program_init(qd_program *program, qd_arena *arena, qd_graph *graph,
                     const qd_output *outputs, int count, int most_rows)
{
    for (int i = 0; i < count; i++)
        qd_scale(graph, outputs[i].value, 1);
    if (!arena->failure.code)
        qd_graph_check(graph, &arena->failure);
    size_t size = graph->count + 1;
    *program = (qd_program){arena->backend, graph->count, most_rows,
                            qd_arena_host(arena, size, sizeof(qd_node))};
    program->plan = qd_arena_host(arena, size, sizeof *program->plan);
    planner p = {program, program->plan ? qd_alloc(size, sizeof(usage), &arena->failure) : NULL};
    block *blocks = p.values ? qd_alloc(2 * size, sizeof *blocks, &arena->failure) : NULL;
    for (qd_value value = 1; blocks && value <= program->count; value++)
        program->nodes[value] = qd_graph_node(graph, value);
    if (blocks)
        plan(&p, outputs, count, blocks);
    free(blocks);
    free(p.values);
    qd_graph_release(graph);
}
