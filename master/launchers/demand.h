/* An estimate from above of the memory and scratch disk that a job takes. HTCondor holds a job that
 * takes more than it asked for, and by default asks for 128 MB. */
#pragma once

#include "common/config/config.h"
#include "common/formats/dataset.h"

/* Zeros while it is not known. */
typedef struct {
    int memory_mb, disk_mb;
} qd_demand;

typedef struct {
    int cells, clients; /* of the run */
    bool whole_run;     /* the job holds the master and all clients, and not one client */
    bool gpu;
    int threads; /* of a client */
} qd_job_size;

/* Both raise `demand` to what such a job takes. This one reads only the data's sizes. */
bool qd_demand_raise(qd_demand *demand, const qd_config *config, qd_job_size job,
                     const qd_dataset *data, qd_error *err);
/* For a config whose data has been loaded, and so has its sha256. */
bool qd_demand_raise_for_data(qd_demand *demand, const qd_config *config, qd_job_size job,
                              qd_error *err);
