/* A whole grid in one engine, with no exchange between clients. */
#pragma once

#include "tests/client/train/rig.h"

#include "client/engine.h"
#include "common/net/sampler.h"

enum { MOST_CELLS = 9 };

typedef struct {
    rig *rig;
    qd_engine *engine;
    qd_cell_task tasks[MOST_CELLS];
    qd_snapshot *snapshots[MOST_CELLS];
    int iteration; /* the next */
} colony;

/* Gives each turn its cell and neighbourhood. */
static inline void colony_deal(colony *c)
{
    qd_grid grid = c->rig->context.grid;
    for (int cell = 0; cell < grid.cells; cell++) {
        qd_neighbourhood near = qd_grid_neighbourhood(grid, cell);
        c->tasks[cell].cell = cell;
        for (int i = 0; i < near.count; i++)
            c->tasks[cell].neighbourhood[i] = c->snapshots[near.cells[i]];
    }
}

static inline void colony_publish(colony *c)
{
    for (int cell = 0; cell < c->rig->context.grid.cells; cell++) {
        qd_snapshot_drop(c->snapshots[cell]);
        c->snapshots[cell] = c->tasks[cell].snapshot;
    }
}

static inline void colony_advance(colony *c, int iterations)
{
    for (int end = c->iteration + iterations; c->iteration < end; c->iteration++) {
        colony_deal(c);
        assert_ok(qd_engine_advance(c->engine, c->tasks, c->iteration, &err));
        colony_publish(c);
    }
}

/* Takes over the rig, and makes the untrained snapshots. */
static inline colony colony_on(rig *r)
{
    colony c = {r, qd_engine_new(&r->context, r->context.grid.cells, 1, &err)};
    assert_ok(c.engine);
    colony_advance(&c, 1);
    return c;
}

static inline void colony_release(colony *c)
{
    for (int cell = 0; cell < MOST_CELLS; cell++)
        qd_snapshot_drop(c->snapshots[cell]);
    qd_engine_free(c->engine);
    rig_free(c->rig);
}

/* Samples of the cell's fittest generator, as they would be saved. The caller frees them. */
static inline float *colony_samples(const colony *c, int cell, int count)
{
    const qd_context *context = &c->rig->context;
    qd_arena arena = {.backend = context->backend};
    qd_sampler sampler;
    qd_sampler_init(&sampler, &arena, &context->nets[QD_GENERATOR], count);
    assert_ok(qd_arena_check(&arena, &err));
    qd_sampler_draw(&sampler,
                    qd_individual_eval_weights(c->snapshots[cell]->members[QD_GENERATOR][0]),
                    (qd_key){5, 6}, count);
    float *samples =
        rig_download(c->rig, sampler.samples, (size_t)count * context->data.samples.size);
    qd_arena_release(&arena);
    return samples;
}
