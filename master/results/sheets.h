/* The run folder's pictures. Data that is no image gets none. */
#pragma once

#include "common/wire/dataset.h"
#include "master/results/blend.h"

bool qd_shape_is_image(qd_shape shape);

/* real.png: samples as the networks are fed them. */
bool qd_sheet_of_real(const qd_dataset *data, const char *folder, qd_error *err);
/* mixture-1 to mixture-10 in the blend's folder. */
bool qd_sheets_of_blend(const qd_blend *blend, const qd_config *config, const qd_dataset *data,
                        qd_error *err);
