/* With launcher.c, a mock of libcublas.so. */
#include <stdarg.h>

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

int cublasSgemm_v2(struct mock_launch *launch, int transpose_a, int transpose_b, int m, int n,
                   int k, const void *alpha, CUdeviceptr a, int lda, CUdeviceptr b, int ldb,
                   const void *beta, CUdeviceptr c, int ldc) {
    (void)transpose_a, (void)transpose_b, (void)m, (void)n, (void)k, (void)alpha, (void)a;
    (void)lda, (void)b, (void)ldb, (void)beta, (void)c, (void)ldc;
    return launcher_run(launch);
}

#define PRODUCT(name)                                                                              \
    int name(struct mock_launch *launch);                                                          \
    int name(struct mock_launch *launch) {                                                         \
        return launcher_run(launch);                                                               \
    }
PRODUCT(cublasDgemv_v2)
PRODUCT(cublasGemmEx_64)
PRODUCT(cublasHgemmStridedBatched)
PRODUCT(cublasLtMatmul)

int cublasGemmStridedBatchedEx(struct mock_launch *launch, ...);
int cublasGemmStridedBatchedEx(struct mock_launch *launch, ...) {
    va_list rest;
    long last = 0;
    va_start(rest, launch);
    for (int at = 1; at <= LAST_PRODUCT_ARGUMENT; at++)
        last = va_arg(rest, long);
    va_end(rest);
    return last == LAST_PRODUCT_ARGUMENT ? launcher_run(launch) : -1;
}
