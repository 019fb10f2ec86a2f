/* Lists every kernel that a CUDA program runs, those in graphs too. CUDA loads this library if
 * CUDA_INJECTION64_PATH names it. The process then writes $QUADRILLE_TIMELINE.PID, with a line
 * "START DURATION NAME" for each kernel, in nanoseconds and in no particular order. */
#include <cupti.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { BUFFER_BYTES = 4 << 20 };

static FILE *timeline;

static void CUPTIAPI lend_buffer(uint8_t **buffer, size_t *size, size_t *record_limit)
{
    *buffer = malloc(BUFFER_BYTES);
    *size = *buffer ? BUFFER_BYTES : 0;
    *record_limit = 0;
}

static void CUPTIAPI write_records(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                                   size_t filled)
{
    (void)context, (void)stream, (void)size;
    static uint64_t origin; /* keeps the times within what a double holds exactly */
    CUpti_Activity *record = NULL;
    flockfile(timeline);
    while (cuptiActivityGetNextRecord(buffer, filled, &record) == CUPTI_SUCCESS) {
        /* CUDA 12's record. Later ones begin with the same fields. */
        const CUpti_ActivityKernel9 *kernel = (const CUpti_ActivityKernel9 *)record;
        if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL || !kernel->end)
            continue;
        origin = origin ? origin : kernel->start;
        fprintf(timeline, "%" PRId64 " %" PRIu64 " %s\n", (int64_t)(kernel->start - origin),
                kernel->end - kernel->start, kernel->name);
    }
    funlockfile(timeline);
    free(buffer);
}

static void write_the_rest(void)
{
    cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
}

int InitializeInjection(void);

int InitializeInjection(void)
{
    const char *prefix = getenv("QUADRILLE_TIMELINE");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s.%d", prefix ? prefix : "timeline", getpid());
    timeline = fopen(path, "we");
    if (!timeline || cuptiActivityRegisterCallbacks(lend_buffer, write_records) != CUPTI_SUCCESS ||
        cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) != CUPTI_SUCCESS ||
        atexit(write_the_rest) != 0)
        fprintf(stderr, "warning: cannot record the kernels in %s\n", path);
    return 1;
}
