/* What tests can ask of the CUDA test double. docs/development.md says what it proves, and lists
 * the environment variables that control it. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

/* For QUADRILLE_CUDA_PLUGIN. */
#define CUDA_DOUBLE_PLUGIN QD_BINARY_DIR "/tests/libquadrille-cuda-double.so"

/* Since the library was loaded. */
typedef struct {
    long launches;       /* kernels, cuBLAS and cuDNN calls, and copies, queued one by one */
    long graph_launches; /* what a graph holds is not counted above */
    long graph_nodes;    /* what those graphs held, counted at each launch */
    long uploads, uploaded_bytes, downloads, downloaded_bytes;
    long peak_bytes; /* of one device's memory */
    long waits;      /* calls that waited for a stream */
    long rejections; /* misuses; each is printed to standard error too */
    long intrusions; /* calls made while another thread was capturing */
    long pending;    /* work that is queued now */
    long objects;    /* allocations, streams, graphs, handles and descriptors alive now */
} cuda_double_counts;

cuda_double_counts cuda_double_count(void);

/* Valid until the next rejection. */
const char *cuda_double_last_rejection(void);

/* The nth call from now fails, once; calls that release something are passed over. Returns how
 * many calls the previous order still had to wait, so 0 if it struck. An n of 0 cancels. */
long cuda_double_fail_call(long n);

#ifdef __cplusplus
}
#endif
