/* With launcher.c, a mock of libcublas.so. */
#include "tests/programs/compat/launcher.h"

int cublasGemmBatchedEx(void *function, long a, long b, long c, long d, long e, long f, long g,
                        long h, long i, long j, long k, long l, long m, long n, long o, long p,
                        long q, long r, long s) {
    long in_order[] = {a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s};
    for (long at = 0; at < 19; at++) {
        if (in_order[at] != at)
            return -1;
    }
    return launcher_launch(function) + BATCHED_STATUS;
}

int cublasLtMatrixLayoutSetAttribute(void *layout, int attribute, const void *value, size_t size) {
    (void)layout, (void)attribute, (void)value, (void)size;
    return 0;
}
