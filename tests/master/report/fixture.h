/* Run folders that are written by hand, so that every figure in them is known. */
#pragma once

#include "master/rundir/summary.h"
#include "tests/support/check.h"

#define HEADER                                                                                     \
    "iteration,cell,generator_fitness,discriminator_fitness,generator_parent,"                     \
    "discriminator_parent,generators_replaced,discriminators_replaced,fid,format\n"
/* Cell 1's generator passes to cell 2, and from there to cell 0; cell 0's first try is refused. */
#define FIRST                                                                                      \
    "1,cell-0-0,0.5,1.5,cell-0-2,cell-0-0,0,1,,1\n"                                                \
    "1,cell-0-1,0.25,1.25,cell-0-1,cell-0-0,1,1,,1\n"                                              \
    "1,cell-0-2,0.75,,cell-0-1,cell-0-2,1,0,,1\n"
#define SECOND                                                                                     \
    "2,cell-0-0,0.125,1,cell-0-2,cell-0-0,1,1,30,1\n"                                              \
    "2,cell-0-1,0.5,2,cell-0-0,cell-0-1,1,1,10,1\n"                                                \
    "2,cell-0-2,0.125,3,cell-0-0,cell-0-1,0,1,20,1\n"

#define RING "grid: {size: 3, topology: ring}\ntrainer: {n_iterations: 2}\n"
#define INTERRUPTED "{\"format\": 1, \"state\": \"interrupted\"}"
#define FINISHED_WITH(fid)                                                                         \
    "{\"format\": 1, \"state\": \"finished\", \"features\": \"raw\", \"cells\": ["                 \
    "{\"name\": \"cell-0-0\", \"client\": \"here\", \"fid\": 90}], \"ensemble\": {\"fid\": " fid   \
    ", \"recall\": 0.5, \"weights\": {\"generator-0-1.safetensors\": 1}}}"

static inline const char *write_run(const char *name, const char *config, const char *scores,
                                    const char *metrics)
{
    const char *files[][2] = {
        {"config.yml", config}, {"scores.json", scores}, {"metrics.csv", metrics}};
    for (size_t i = 0; i < QD_COUNT(files); i++) {
        qd_path path;
        assert_ok(qd_path_format(&path, &err, "%s/%s", name, files[i][0]));
        scratch_file(path.text, files[i][1]);
    }
    return scratch("%s", name);
}

static inline bool read_run(qd_run_summary *run, const char *folder)
{
    return qd_run_summary_read(run, folder, &err) && qd_run_summary_read_history(run, &err);
}
