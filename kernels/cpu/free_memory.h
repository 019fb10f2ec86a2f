#pragma once

#include <stddef.h>

/* How many more bytes this process may use: the least of the system's available memory and the
 * room under its cgroups' limits (v2 and v1) and under RLIMIT_AS. /proc and /sys are looked for in
 * the folder `root`, which is "" outside tests. What cannot be read sets no limit. */
size_t qd_free_memory(const char *root);
