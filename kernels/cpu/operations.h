/* The CPU's entries in qd_backend_ops, which has their types and contracts. */
#pragma once

#include "kernels/backend.h"

#define QD_CPU_OPERATION(name) __typeof__(*((qd_backend_ops *)0)->name) qd_cpu_##name

/* memory.c */
QD_CPU_OPERATION(alloc);
QD_CPU_OPERATION(share);
QD_CPU_OPERATION(free);
QD_CPU_OPERATION(upload);
QD_CPU_OPERATION(download);
QD_CPU_OPERATION(finish);
QD_CPU_OPERATION(copy_each);
QD_CPU_OPERATION(gather_members);
QD_CPU_OPERATION(transpose);
QD_CPU_OPERATION(copy_columns);

/* arithmetic.c */
QD_CPU_OPERATION(elementwise);
QD_CPU_OPERATION(softmax);
QD_CPU_OPERATION(one_hot);

/* gumbel_softmax.c */
QD_CPU_OPERATION(gumbel_softmax);
QD_CPU_OPERATION(gumbel_softmax_backward);

/* free_memory.c */
QD_CPU_OPERATION(available_bytes);

/* sampling.c */
QD_CPU_OPERATION(normal);
QD_CPU_OPERATION(load_batch);
QD_CPU_OPERATION(dropout);
QD_CPU_OPERATION(augment);

/* matmul.c */
QD_CPU_OPERATION(matmul);

/* activation.c */
QD_CPU_OPERATION(activate);
QD_CPU_OPERATION(activate_backward);
QD_CPU_OPERATION(activation_curvature);
QD_CPU_OPERATION(lstm_cell);
QD_CPU_OPERATION(lstm_cell_backward);

/* convolution.c */
QD_CPU_OPERATION(conv);
QD_CPU_OPERATION(conv_dx);
QD_CPU_OPERATION(conv_dw);

/* resampling.c */
QD_CPU_OPERATION(max_pool);
QD_CPU_OPERATION(max_pool_backward);
QD_CPU_OPERATION(upsample);
QD_CPU_OPERATION(upsample_backward);

/* batch_norm.c */
QD_CPU_OPERATION(batch_norm);
QD_CPU_OPERATION(batch_norm_backward);

/* spectral_norm.c */
QD_CPU_OPERATION(spectral_norm);
QD_CPU_OPERATION(spectral_norm_backward);

/* loss_optimizer.c */
QD_CPU_OPERATION(loss);
QD_CPU_OPERATION(add_scaled);
QD_CPU_OPERATION(sum_squares);
QD_CPU_OPERATION(adam);
QD_CPU_OPERATION(all_finite);
