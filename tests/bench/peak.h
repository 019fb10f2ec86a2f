/* The core's peak: how fast it multiplies and adds floats that are already in its registers. */
#pragma once

/* In FLOP for each second of this thread's CPU time, with the processor's widest vectors.
 * Takes a few milliseconds. */
double qd_peak_sample(void);
