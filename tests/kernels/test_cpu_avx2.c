#include "tests/kernels/cpu_path.h"

int main(void)
{
    return test_cpu_path("avx2");
}
