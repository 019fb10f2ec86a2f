/* No GPU gets work before it has passed the conformance suite with this plug-in, these libraries
 * and this driver. The suite runs as `client --self-test`, so that a crash or a hang in it is only
 * a failure, and `client` below is that program. The cache remembers passes, and nothing else. */
#pragma once

#include "kernels/backend.h"

enum { QD_MOST_GPUS = 64 };

/* As qd_device_open. If the GPU fails its check, auto warns and takes the CPU, whose name then
 * says so too: that name is what a master elsewhere shows. */
qd_backend *qd_device_open_checked(const char *device, const char *client, char *why,
                                   size_t why_size, qd_error *err);

/* Values for --device; there is at least one. */
typedef struct {
    int count;
    char names[QD_MOST_GPUS][12];
} qd_devices;

/* Where up to `most` processes that share the valid name `device` go. Under auto and cuda each
 * takes a GPU of its own. Unless `client` is NULL, auto checks those side by side, leaves out with
 * a warning each that fails, and gives the CPU if all do. */
qd_devices qd_devices_for(const char *device, int most, const char *client);

/* Remembers that the suite passed on this GPU, or forgets it. The cache need not be writable. */
void qd_first_use_record(int index, bool passed);
