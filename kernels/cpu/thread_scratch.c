#include "kernels/cpu/thread_scratch.h"

#include <pthread.h>

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t key;
static bool has_key;
static _Thread_local size_t capacity;

static void make_key(void)
{
    has_key = pthread_key_create(&key, free) == 0;
}

float *qd_thread_scratch(qd_cpu *cpu, size_t count)
{
    pthread_once(&once, make_key);
    float *kept = has_key ? pthread_getspecific(key) : NULL;
    if (kept && count <= capacity)
        return kept;
    float *larger = take_scratch(cpu, count, sizeof *larger);
    if (!larger || !has_key || pthread_setspecific(key, larger) != 0) {
        free(larger);
        cpu->out_of_memory = true;
        return NULL;
    }
    free(kept);
    capacity = count;
    return larger;
}
