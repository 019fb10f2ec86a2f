#include "common/base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

/* The lowest-numbered hardware thread of the same core. */
static int first_sibling(int cpu)
{
    char path[96], list[32] = "";
    snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu);
    FILE *file = fopen(path, "re");
    if (!file)
        return cpu;
    int first = fgets(list, sizeof list, file) ? (int)strtol(list, NULL, 10) : cpu;
    fclose(file);
    return first;
}

int qd_core_count(void)
{
    cpu_set_t allowed, cores;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return 1;
    CPU_ZERO(&cores);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &allowed)) {
            int core = first_sibling(cpu);
            CPU_SET(core, &cores);
        }
    }
    return QD_MAX(CPU_COUNT(&cores), 1);
}

typedef struct {
    qd_task *task;
    void *context;
    int count;
    atomic_int next_index, next_worker;
    atomic_bool failed;
    qd_error *err;
} job;

static void *work(void *argument)
{
    job *shared = argument;
    int worker = atomic_fetch_add(&shared->next_worker, 1);
    while (!atomic_load(&shared->failed)) {
        int index = atomic_fetch_add(&shared->next_index, 1);
        if (index >= shared->count)
            break;
        qd_error err = {0};
        if (!shared->task(shared->context, index, worker, &err) &&
            !atomic_exchange(&shared->failed, true))
            *shared->err = err;
    }
    return NULL;
}

bool qd_parallel(int count, int threads, qd_task *task, void *context, qd_error *err)
{
    job shared = {.task = task, .context = context, .count = count, .err = err};
    pthread_t helpers[QD_MAX_THREADS];
    int wanted = QD_MIN(QD_MIN(threads, count), QD_MAX_THREADS) - 1, started = 0;
    /* A thread that cannot start costs only time: the others take its tasks. */
    while (started < wanted && pthread_create(&helpers[started], NULL, work, &shared) == 0)
        started++;
    work(&shared);
    for (int i = 0; i < started; i++)
        pthread_join(helpers[i], NULL);
    return !atomic_load(&shared.failed);
}
