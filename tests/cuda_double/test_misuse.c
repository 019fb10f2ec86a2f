/* The double is as strict as it claims, so that passing on it means something. */
#include "tests/support/check.h"

#include "tests/cuda_double/double.h"
#include "tests/cuda_double/faulty_kernels.h"

#include <cublas_v2.h>
#include <cudnn.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WORDS = 1000, BYTES = 4 * WORDS };

static const float one = 1, zero = 0;
static cudaStream_t stream;
static void *memory;

#define assert_works(call) check((call) == 0, "%s: %s", #call, cuda_double_last_rejection())

#define assert_rejected(call, reason)                                                              \
    do {                                                                                           \
        long before = cuda_double_count().rejections;                                              \
        check((call) != 0, "%s succeeded", #call);                                                 \
        assert_int_equal(cuda_double_count().rejections, before + 1);                              \
        assert_contains(cuda_double_last_rejection(), reason);                                     \
    } while (0)

static int set_up(void **state)
{
    assert_works(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    assert_works(cudaMalloc(&memory, BYTES));
    return 0;
}

static int tear_down(void **state)
{
    assert_works(cudaStreamDestroy(stream));
    assert_works(cudaFree(memory));
    assert_int_equal(cuda_double_count().objects, 0);
    return 0;
}

static float *floats(size_t offset)
{
    return (float *)memory + offset;
}

static void copy_and_wait(void *dst, const void *src, size_t words, enum cudaMemcpyKind kind)
{
    assert_works(cudaMemcpyAsync(dst, src, 4 * words, kind, stream));
    assert_works(cudaStreamSynchronize(stream));
}

static void assert_faults(void (*misuse)(void))
{
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        signal(SIGSEGV, SIG_DFL);
        misuse();
        _exit(0);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
}

static void read_from_the_host(void)
{
    printf("%f\n", *(volatile float *)memory);
}

static void free_before_the_kernel_runs(void)
{
    launch_unbounded(1, 1, 1, memory, stream);
    cudaFree(memory);
    cudaStreamSynchronize(stream);
}

static void overrun_far(void)
{
    launch_unbounded(2, 1, 1024, memory, stream);
    cudaStreamSynchronize(stream);
}

static void device_memory_is_out_of_reach(void **state)
{
    float fresh = 0;
    copy_and_wait(&fresh, memory, 1, cudaMemcpyDeviceToHost);
    assert_true(isnan(fresh));
    assert_faults(read_from_the_host);
    assert_faults(free_before_the_kernel_runs);
    assert_faults(overrun_far);
    assert_works(launch_unbounded(1, 1, WORDS + 1, memory, stream));
    assert_rejected(cudaStreamSynchronize(stream), "outside an allocation");
}

static void work_waits_for_its_own_stream(void **state)
{
    cudaStream_t other;
    float sent = 1, received = 0;
    assert_works(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
    assert_works(cudaMemcpyAsync(memory, &sent, 4, cudaMemcpyHostToDevice, stream));
    assert_works(cudaMemcpyAsync(&received, memory, 4, cudaMemcpyDeviceToHost, stream));
    sent = 2;
    assert_works(cudaStreamSynchronize(other));
    assert_near(received, 0, 0);
    assert_works(cudaStreamSynchronize(stream));
    assert_near(received, sent, 0);
    assert_works(cudaStreamDestroy(other));
    assert_rejected(cudaStreamSynchronize(other), "not alive");
}

static void bad_copies_are_rejected(void **state)
{
    char host[8] = "";
    assert_rejected(cudaMemcpyAsync(host, memory, 4, cudaMemcpyHostToDevice, stream),
                    "not in device memory");
    assert_rejected(cudaMemcpyAsync(memory, floats(8), 4, cudaMemcpyHostToDevice, stream),
                    "given as the host's");
    assert_rejected(cudaMemcpyAsync(memory, floats(1), 8, cudaMemcpyDeviceToDevice, stream),
                    "overlap");
    assert_rejected(cudaMemsetAsync(floats(1), 0, BYTES, stream), "past its allocation");
    assert_rejected(cudaMemsetAsync(memory, 0, 4, NULL), "legacy stream");
    assert_rejected(cudaFree(floats(1)), "not a live allocation");
}

static void each_thread_must_select_the_device(void **state)
{
    setenv("QUADRILLE_DOUBLE_DEVICES", "2", 1);
    assert_rejected(cudaSetDevice(2), "no such device");
    assert_works(cudaSetDevice(1));
    assert_rejected(launch_unbounded(1, 1, 1, memory, stream), "not current");
    assert_works(cudaSetDevice(0));
}

static void launches_keep_to_the_limits(void **state)
{
    int visits[WORDS];
    assert_works(cudaMemsetAsync(memory, 0, BYTES, stream));
    assert_works(launch_unbounded(3, 5, 7, memory, stream));
    copy_and_wait(visits, memory, WORDS, cudaMemcpyDeviceToHost);
    for (int i = 0; i < WORDS; i++)
        assert_int_equal(visits[i], i < 3 * 5 * 7);

    assert_rejected(launch_unbounded(0, 1, 1, memory, stream), "grid");
    assert_rejected(launch_unbounded(1, 65536, 1, memory, stream), "grid");
    assert_rejected(launch_unbounded(1, 1, 1025, memory, stream), "block");
    assert_rejected(launch_large_arguments(stream), "4 KiB");
    assert_works(launch_barriers(64, 1, stream));
    assert_works(cudaStreamSynchronize(stream));
    assert_works(launch_barriers(63, 1, stream));
    assert_rejected(cudaStreamSynchronize(stream), "part of a block");
    assert_works(launch_barriers(64, 2, stream));
    assert_rejected(cudaStreamSynchronize(stream), "second barrier");
}

static void begin_capture(void)
{
    assert_works(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
}

static void assert_capture_spoiled(void)
{
    cudaGraph_t graph;
    assert_rejected(cudaStreamEndCapture(stream, &graph), "spoiled");
    assert_null(graph);
}

static void discard_capture(void)
{
    cudaGraph_t graph;
    assert_works(cudaStreamEndCapture(stream, &graph));
    assert_works(cudaGraphDestroy(graph));
}

static void *free_nothing(void *status)
{
    *(cudaError_t *)status = cudaFree(NULL);
    return NULL;
}

static void *end_capture(void *status)
{
    *(cudaError_t *)status = cudaStreamEndCapture(stream, &(cudaGraph_t){NULL});
    return NULL;
}

static cudaError_t on_another_thread(void *(*action)(void *))
{
    cudaError_t status = cudaSuccess;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, action, &status), 0);
    pthread_join(thread, NULL);
    return status;
}

static void captures_forbid_what_the_manual_does(void **state)
{
    void *more;
    begin_capture();
    assert_rejected(cudaMalloc(&more, 4), "during a capture");
    assert_capture_spoiled();
    begin_capture();
    assert_rejected(cudaStreamSynchronize(stream), "is capturing");
    assert_capture_spoiled();

    begin_capture();
    assert_rejected(cudaMemcpyAsync(memory, &one, 4, cudaMemcpyHostToDevice, stream), "pageable");
    assert_rejected(on_another_thread(end_capture), "another thread");
    assert_works(on_another_thread(free_nothing));
    discard_capture();
    assert_works(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    assert_rejected(on_another_thread(free_nothing), "during a capture");
    assert_capture_spoiled();
    assert_int_equal(cuda_double_count().intrusions, 3);
}

static cudaError_t hand_over(cudaEvent_t event, cudaStream_t from, cudaStream_t to)
{
    assert_works(cudaEventRecord(event, from));
    return cudaStreamWaitEvent(to, event, 0);
}

static cudaError_t copy_word(size_t to, size_t from, cudaStream_t on)
{
    return cudaMemcpyAsync(floats(to), floats(from), 4, cudaMemcpyDeviceToDevice, on);
}

static void branches_must_fork_join_and_keep_apart(void **state)
{
    cudaStream_t left, right;
    cudaEvent_t event;
    float words[3];
    assert_works(cudaStreamCreateWithFlags(&left, cudaStreamNonBlocking));
    assert_works(cudaStreamCreateWithFlags(&right, cudaStreamNonBlocking));
    assert_works(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    assert_works(cudaMemcpyAsync(memory, &one, 4, cudaMemcpyHostToDevice, stream));
    assert_works(copy_word(1, 0, left));
    assert_rejected(hand_over(event, left, stream), "only forks and their joins");
    assert_works(cudaStreamSynchronize(left));

    assert_works(hand_over(event, stream, left) || hand_over(event, stream, right));
    assert_works(cudaEventRecord(event, left));
    assert_works(copy_word(1, 0, left) || copy_word(2, 0, right));
    assert_rejected(cudaStreamWaitEvent(stream, event, 0), "after its stream's last work");
    assert_rejected(copy_word(1, 0, right), "race");
    assert_rejected(copy_word(3, 1, right), "race");
    assert_works(hand_over(event, left, stream));
    assert_rejected(copy_word(4, 0, stream), "has not joined");
    assert_works(hand_over(event, right, stream));
    copy_and_wait(words, memory, 3, cudaMemcpyDeviceToHost);
    assert_memory_equal(words, ((float[]){1, 1, 1}), sizeof words);

    begin_capture();
    assert_works(hand_over(event, stream, left));
    assert_rejected(cudaStreamEndCapture(stream, &(cudaGraph_t){NULL}), "has not joined");
    assert_works(cudaEventDestroy(event) || cudaStreamDestroy(left) || cudaStreamDestroy(right));
}

static cublasHandle_t open_blas(void)
{
    cublasHandle_t blas;
    assert_works(cublasCreate(&blas));
    assert_works(cublasSetStream(blas, stream));
    assert_works(cublasSetWorkspace(blas, floats(512), 256));
    return blas;
}

/* Words 8 to 11 become alpha times the product of the 2 by 2 matrices at 0 and 4. */
static cublasStatus_t multiply(cublasHandle_t blas, const float *alpha)
{
    return cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, 2, alpha, floats(0), 2, floats(4), 2,
                       &zero, floats(8), 2);
}

static void graphs_freeze_arguments_and_products_are_column_major(void **state)
{
    cublasHandle_t blas = open_blas();
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    float alpha = 1, product[4];
    begin_capture();
    assert_works(multiply(blas, &alpha));
    assert_works(cudaStreamEndCapture(stream, &graph));
    assert_int_equal(cuda_double_count().pending, 0);
    assert_works(cudaGraphInstantiate(&executable, graph, 0));

    alpha = 100;
    copy_and_wait(memory, (float[]){1, 2, 3, 4, 5, 6, 7, 8}, 8, cudaMemcpyHostToDevice);
    assert_works(cudaGraphLaunch(executable, stream));
    copy_and_wait(product, floats(8), 4, cudaMemcpyDeviceToHost);
    assert_memory_equal(product, ((float[]){23, 34, 31, 46}), sizeof product);
    assert_works(cudaGraphExecDestroy(executable) || cudaGraphDestroy(graph) ||
                 cublasDestroy(blas));
}

static cublasStatus_t multiply_two(cublasHandle_t blas, int lda, int stride_a, int c, int stride_c)
{
    return cublasSgemmStridedBatched(blas, CUBLAS_OP_T, CUBLAS_OP_N, 2, 2, 3, &one, floats(0), lda,
                                     stride_a, floats(20), 3, 6, &zero, floats(c), 2, stride_c, 2);
}

static void bad_products_are_rejected(void **state)
{
    cublasHandle_t blas = open_blas();
    assert_works(multiply_two(blas, 3, 6, 40, 4));
    assert_rejected(multiply_two(blas, 2, 6, 40, 4), "leading dimension");
    assert_rejected(multiply_two(blas, 3, 0, 40, 4), "stride");
    assert_rejected(multiply_two(blas, 3, 6, 40, 3), "overlap each other");
    assert_rejected(multiply_two(blas, 3, 6, 22, 4), "overlaps an input");
    assert_rejected(multiply_two(blas, 3, 6, WORDS - 7, 4), "past its allocation");
    assert_rejected(multiply(blas, floats(0)), "on the host");
    assert_rejected(cublasSetWorkspace(blas, floats(4), 256), "misaligned");
    assert_works(cublasSetStream(blas, stream));
    begin_capture();
    assert_rejected(multiply(blas, &one), "without a workspace");
    discard_capture();
    assert_works(cublasDestroy(blas));
    assert_rejected(multiply(blas, &one), "not alive");
}

typedef struct {
    cudnnHandle_t handle;
    cudnnTensorDescriptor_t x, y;
    cudnnFilterDescriptor_t w;
    cudnnConvolutionDescriptor_t rule;
} convolution;

static cudnnStatus_t set_square(cudnnTensorDescriptor_t tensor, int rows, int side)
{
    return cudnnSetTensor4dDescriptor(tensor, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, rows, 1, side,
                                      side);
}

static cudnnStatus_t convolve(const convolution *c, int filter_at, size_t workspace_bytes)
{
    return cudnnConvolutionForward(c->handle, &one, c->x, floats(0), c->w, floats(filter_at),
                                   c->rule, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM,
                                   floats(512), workspace_bytes, &zero, c->y, floats(200));
}

static void bad_convolutions_are_rejected(void **state)
{
    convolution c = {0};
    assert_works(cudnnCreate(&c.handle) || cudnnSetStream(c.handle, stream) ||
                 cudnnCreateTensorDescriptor(&c.x) || cudnnCreateTensorDescriptor(&c.y) ||
                 cudnnCreateFilterDescriptor(&c.w) || cudnnCreateConvolutionDescriptor(&c.rule));
    assert_rejected(convolve(&c, 100, 256), "not been set");
    assert_rejected(set_square(c.x, 0, 5), "empty");
    assert_works(cudnnSetFilter4dDescriptor(c.w, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, 1, 1, 3, 3));
    assert_works(cudnnSetConvolution2dDescriptor(c.rule, 0, 0, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION,
                                                 CUDNN_DATA_FLOAT));
    assert_works(set_square(c.x, 1, 5) || set_square(c.y, 1, 4));
    assert_rejected(convolve(&c, 100, 256), "wrong size");
    assert_works(set_square(c.y, 2, 3));
    assert_rejected(convolve(&c, 100, 256), "disagree");
    assert_works(set_square(c.y, 1, 3));
    assert_rejected(convolve(&c, 100, 4), "too small");
    assert_rejected(convolve(&c, 101, 256), "misaligned");
    assert_rejected(convolve(&c, 204, 256), "overlaps");
    begin_capture();
    assert_rejected(convolve(&c, 100, 256), "first run");
    discard_capture();
    assert_works(convolve(&c, 100, 256));
    assert_works(cudnnDestroyConvolutionDescriptor(c.rule) || cudnnDestroyFilterDescriptor(c.w) ||
                 cudnnDestroyTensorDescriptor(c.x) || cudnnDestroyTensorDescriptor(c.y) ||
                 cudnnDestroy(c.handle));
}

#define WITH_MEMORY(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_MEMORY(device_memory_is_out_of_reach),
        WITH_MEMORY(work_waits_for_its_own_stream),
        WITH_MEMORY(bad_copies_are_rejected),
        WITH_MEMORY(each_thread_must_select_the_device),
        WITH_MEMORY(launches_keep_to_the_limits),
        WITH_MEMORY(captures_forbid_what_the_manual_does),
        WITH_MEMORY(branches_must_fork_join_and_keep_apart),
        WITH_MEMORY(graphs_freeze_arguments_and_products_are_column_major),
        WITH_MEMORY(bad_products_are_rejected),
        WITH_MEMORY(bad_convolutions_are_rejected),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
