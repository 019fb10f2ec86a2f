/* The CPU backend. Each operation runs at once, member by member, on the calling thread and any
 * spare ones. Its tiles depend on its shape alone, so the threads change no result. */
#include "kernels/cpu/cpu.h"

#include "kernels/cpu/instance.h"
#include "kernels/cpu/operations.h"

#include <dnnl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void release_resources(qd_cpu *cpu)
{
    qd_thread_pool_free(cpu->pool);
    cpu->pool = NULL;
}

static void cpu_close(qd_backend *backend)
{
    release_resources(cpu_of(backend));
    free(backend);
}

static bool cpu_configure(qd_backend *backend, qd_backend_settings settings, qd_error *err)
{
    qd_cpu *cpu = cpu_of(backend);
    int callers = QD_MAX(settings.callers, 1);
    release_resources(cpu);
    if (settings.threads <= callers)
        return true;
    cpu->pool = qd_thread_pool_new(settings.threads - callers, callers, err);
    return cpu->pool;
}

static void cpu_replay(qd_backend *backend, qd_recording **recording, void (*body)(void *),
                       void *context)
{
    (void)backend, (void)recording;
    body(context);
}

static void cpu_recording_free(qd_backend *backend, qd_recording *recording)
{
    (void)backend, (void)recording;
}

static void cpu_parallel_for(qd_backend *backend, int count, qd_tile_function *body,
                             const void *context)
{
    qd_thread_pool_run(cpu_of(backend)->pool, count, body, context);
}

static const qd_backend_ops cpu_ops = {
    .close = cpu_close,
    .configure = cpu_configure,
    .replay = cpu_replay,
    .recording_free = cpu_recording_free,
    .peek = qd_cpu_download,
    .alloc = qd_cpu_alloc,
    .share = qd_cpu_share,
    .free = qd_cpu_free,
    .upload = qd_cpu_upload,
    .download = qd_cpu_download,
    .finish = qd_cpu_finish,
    .copy_each = qd_cpu_copy_each,
    .gather_members = qd_cpu_gather_members,
    .transpose = qd_cpu_transpose,
    .copy_columns = qd_cpu_copy_columns,
    .elementwise = qd_cpu_elementwise,
    .softmax = qd_cpu_softmax,
    .gumbel_softmax = qd_cpu_gumbel_softmax,
    .gumbel_softmax_backward = qd_cpu_gumbel_softmax_backward,
    .one_hot = qd_cpu_one_hot,
    .activation_curvature = qd_cpu_activation_curvature,
    .available_bytes = qd_cpu_available_bytes,
    .normal = qd_cpu_normal,
    .load_batch = qd_cpu_load_batch,
    .dropout = qd_cpu_dropout,
    .augment = qd_cpu_augment,
    .matmul = qd_cpu_matmul,
    .activate = qd_cpu_activate,
    .activate_backward = qd_cpu_activate_backward,
    .lstm_cell = qd_cpu_lstm_cell,
    .lstm_cell_backward = qd_cpu_lstm_cell_backward,
    .conv = qd_cpu_conv,
    .conv_dx = qd_cpu_conv_dx,
    .conv_dw = qd_cpu_conv_dw,
    .max_pool = qd_cpu_max_pool,
    .max_pool_backward = qd_cpu_max_pool_backward,
    .upsample = qd_cpu_upsample,
    .upsample_backward = qd_cpu_upsample_backward,
    .batch_norm = qd_cpu_batch_norm,
    .batch_norm_backward = qd_cpu_batch_norm_backward,
    .spectral_norm = qd_cpu_spectral_norm,
    .spectral_norm_backward = qd_cpu_spectral_norm_backward,
    .loss = qd_cpu_loss,
    .add_scaled = qd_cpu_add_scaled,
    .sum_squares = qd_cpu_sum_squares,
    .adam = qd_cpu_adam,
    .all_finite = qd_cpu_all_finite,
};

typedef struct {
    const char *name;
    const qd_elementwise *elementwise;
    const qd_matrices *matrices;
    const qd_stencil_loops *stencil;
    const qd_winograd_transforms *winograd;
    dnnl_cpu_isa_t for_onednn;
} instruction_set;

static const instruction_set instruction_sets[] = {
    {"portable", &qd_elementwise_portable, &qd_matrices_portable, &qd_stencil_portable,
     &qd_winograd_portable, dnnl_cpu_isa_sse41},
#ifdef __x86_64__
    {"avx2", &qd_elementwise_avx2, &qd_matrices_avx2, &qd_stencil_avx2, &qd_winograd_avx2,
     dnnl_cpu_isa_avx2},
    {"avx512", &qd_elementwise_avx512, &qd_matrices_avx512, &qd_stencil_avx512, &qd_winograd_avx512,
     dnnl_cpu_isa_avx512_core},
#endif
};

static const instruction_set *widest_usable(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512vl"))
        return &instruction_sets[2];
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return &instruction_sets[1];
#endif
    return instruction_sets;
}

static const instruction_set *pick_instructions(qd_error *err)
{
    const instruction_set *widest = widest_usable();
    const char *wanted = getenv("QUADRILLE_CPU");
    if (!wanted || !*wanted)
        return widest;
    for (const instruction_set *set = instruction_sets; set <= widest; set++) {
        if (strcmp(set->name, wanted) == 0) {
            /* oneDNN takes a limit only on x86, and before its first work in this process. */
            (void)dnnl_set_max_cpu_isa(set->for_onednn);
            return set;
        }
    }
    qd_error_set(
        err, QD_BAD_INPUT,
        "QUADRILLE_CPU is '%s'; of portable, avx2 and avx512, this processor runs up to %s", wanted,
        widest->name);
    return NULL;
}

qd_backend *qd_cpu_open(qd_error *err)
{
    const instruction_set *set = pick_instructions(err);
    qd_cpu *cpu = set ? qd_alloc(1, sizeof *cpu, err) : NULL;
    if (!cpu)
        return NULL;
    cpu->base = (qd_backend){.ops = &cpu_ops, .concurrent = true, .parallel_for = cpu_parallel_for};
    snprintf(cpu->base.name, sizeof cpu->base.name, "cpu (%s)", set->name);
    cpu->elementwise = set->elementwise;
    cpu->matrices = set->matrices;
    cpu->stencil = set->stencil;
    cpu->winograd = set->winograd;
    return &cpu->base;
}
