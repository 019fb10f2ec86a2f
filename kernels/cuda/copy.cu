/* Copies within the device. They do no arithmetic, so any bits survive. */
#include "kernels/cuda/launch.h"

namespace
{

/* Travels as a kernel's argument, and those may total 4 KiB. */
template <int N> struct copy_list {
    static constexpr int capacity = 240;
    qd_pack<N> *dst[capacity];
    const qd_pack<N> *src[capacity];

    __device__ void operator()(int member, size_t i) const
    {
        dst[member][i] = src[member][i];
    }
};

} // namespace

template <int N>
static void copy_each(qd_backend *backend, int members, const qd_span *dst, const qd_span *src,
                      size_t words)
{
    for (int first = 0; first < members; first += copy_list<N>::capacity) {
        int count = QD_MIN(members - first, copy_list<N>::capacity);
        copy_list<N> list = {};
        for (int i = 0; i < count; i++) {
            list.dst[i] = static_cast<qd_pack<N> *>(qd_gpu_address(dst[first + i], 1, words));
            list.src[i] = static_cast<qd_pack<N> *>(qd_gpu_address(src[first + i], 1, words));
        }
        qd_launch_each(backend, "copy", count, words / N, list);
    }
}

void qd_gpu_copy_each(qd_backend *backend, int members, const qd_span *dst, const qd_span *src,
                      size_t words)
{
    assert(!reinterpret_cast<qd_gpu *>(backend)->in_body);
    size_t edges = words;
    for (int i = 0; i < members; i++)
        edges |= dst[i].offset | src[i].offset;
    (edges % 4 == 0 ? copy_each<4> : copy_each<1>)(backend, members, dst, src, words);
}

template <int N>
static void gather_members(qd_backend *backend, int members, qd_span dst, qd_span src,
                           qd_span choice, size_t words)
{
    qd_group<qd_pack<N>> to(dst, members, words / N);
    qd_group<const qd_pack<N>> from(src, 1, words / N);
    qd_group<const uint32_t> chosen(choice, members, 1);
    qd_launch_each(
        backend, "gather members", members, words / N,
        [=] __device__(int member, size_t i) { to[member][i] = from[*chosen[member]][i]; });
}

void qd_gpu_gather_members(qd_backend *backend, int members, qd_span dst, qd_span src,
                           qd_span choice, size_t words)
{
    QD_PACKED(gather_members, words, dst, src)(backend, members, dst, src, choice, words);
}

template <int N>
static void transpose(qd_backend *backend, int members, qd_span dst, qd_span src, qd_axes axes)
{
    size_t outer = axes.outer, middle = axes.middle, inner = axes.inner / N;
    size_t count = outer * middle * inner;
    qd_group<qd_pack<N>> to(dst, members, count);
    qd_group<const qd_pack<N>> from(src, members, count);
    qd_launch_each(backend, "transpose", members, count, [=] __device__(int member, size_t i) {
        size_t run = i / inner;
        to[member][i] = from[member][(run % outer * middle + run / outer) * inner + i % inner];
    });
}

void qd_gpu_transpose(qd_backend *backend, int members, qd_span dst, qd_span src, qd_axes axes)
{
    QD_PACKED(transpose, axes.inner, dst, src)(backend, members, dst, src, axes);
}

template <int N>
static void copy_columns(qd_backend *backend, int members, qd_span y, qd_span x,
                         qd_strided_copy copy)
{
    size_t width = copy.width / N, y_pitch = copy.y_pitch / N, x_pitch = copy.x_pitch / N;
    qd_group<qd_pack<N>> to(y, members, qd_strided_words(copy, copy.y_pitch) / N);
    qd_group<const qd_pack<N>> from(x, members, qd_strided_words(copy, copy.x_pitch) / N);
    auto move = [=] __device__(int member, size_t i) {
        to[member][i / width * y_pitch + i % width] = from[member][i / width * x_pitch + i % width];
    };
    qd_launch_each(backend, "copy columns", members, copy.lines * width, move);
}

void qd_gpu_copy_columns(qd_backend *backend, int members, qd_span y, qd_span x,
                         qd_strided_copy copy)
{
    size_t runs = copy.width | copy.y_pitch | copy.x_pitch;
    QD_PACKED(copy_columns, runs, y, x)(backend, members, y, x, copy);
}
