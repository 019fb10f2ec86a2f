/* The part of a report that takes computing: samples of the mixtures and of the data. */
#pragma once

#include "master/tracking/dossier.h"
#include "master/tracking/events.h"

enum { QD_MAX_EXHIBITED_CELLS = 64 };

/* Starts zeroed. */
typedef struct {
    cJSON *json; /* {view, source, generated, real, histograms, nearest, cells, notes} */
    qd_event_pictures pictures;
    char made_from[160];
} qd_exhibits;

/* Does nothing unless the run has a newer mixture. If that cannot be drawn, the earlier exhibits
 * stay. Training data that is not in the cache is left out, with a note. */
bool qd_exhibits_update(qd_exhibits *exhibits, const qd_dossier *run, bool real_samples,
                        qd_error *err);
void qd_exhibits_release(qd_exhibits *exhibits);
