/* Copies within the device. They move words, not floats, so any bits survive. */
#include "kernels/cuda/launch.h"

namespace
{

/* Travels as a kernel's argument, and those may total 4 KiB. */
struct copy_list {
    static constexpr int capacity = 240;
    uint32_t *dst[capacity];
    const uint32_t *src[capacity];

    __device__ void operator()(int member, size_t i) const
    {
        dst[member][i] = src[member][i];
    }
};

} // namespace

void qd_gpu_copy_each(qd_backend *backend, int members, const qd_span *dst, const qd_span *src,
                      size_t words)
{
    assert(!reinterpret_cast<qd_gpu *>(backend)->in_body);
    for (int first = 0; first < members; first += copy_list::capacity) {
        int count = QD_MIN(members - first, copy_list::capacity);
        copy_list list = {};
        for (int i = 0; i < count; i++) {
            list.dst[i] = static_cast<uint32_t *>(qd_gpu_address(dst[first + i], 1, words));
            list.src[i] = static_cast<uint32_t *>(qd_gpu_address(src[first + i], 1, words));
        }
        qd_launch_each(backend, "copy", count, words, list);
    }
}

void qd_gpu_choose(qd_backend *backend, int members, qd_span dst, qd_span src, qd_span choice,
                   size_t words)
{
    qd_group<uint32_t> to(dst, members, words);
    qd_group<const uint32_t> from(src, 1, words), chosen(choice, members, 1);
    qd_launch_each(backend, "choose", members, words, [=] __device__(int member, size_t i) {
        to[member][i] = from[*chosen[member]][i];
    });
}
