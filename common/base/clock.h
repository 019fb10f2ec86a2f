#pragma once

#include <stdint.h>

/* From a clock that never jumps. */
int64_t qd_now_ms(void);
/* A signal may end it early. */
void qd_sleep_ms(int64_t duration_ms);
