/* Memory that a thread keeps from task to task. Taken anew each time, megabytes would move between
 * the cores' caches, and be given back to the system and faulted in again. */
#pragma once

#include "kernels/cpu/instance.h"

/* As take_scratch, but not for `free`: it lasts until this thread's next call, or its end. */
float *qd_thread_scratch(qd_cpu *cpu, size_t count);
