#pragma once

#include "tests/drivers/cuda/driver_api.h"

int launcher_call(int (*function)(void *), void *argument);
/* On the per-thread stream, with no work to do. */
int launcher_launch(void *function);

/* The mock's products take one of these as their handle, and launch it as cuBLAS's own kernel. */
struct mock_launch {
    void *function;
    void **arguments;
    CUstream stream;
};
enum { LAST_PRODUCT_ARGUMENT = 22 };
int launcher_run(const struct mock_launch *launch);
int cublasSgemm_v2(struct mock_launch *launch, int transpose_a, int transpose_b, int m, int n,
                   int k, const void *alpha, CUdeviceptr a, int lda, CUdeviceptr b, int ldb,
                   const void *beta, CUdeviceptr c, int ldc);

/* The first launches `function`, and gives BATCHED_STATUS if its numbers count up from 0. */
enum { BATCHED_STATUS = 77 };
int cublasGemmBatchedEx(void *function, long a, long b, long c, long d, long e, long f, long g,
                        long h, long i, long j, long k, long l, long m, long n, long o, long p,
                        long q, long r, long s);
int cublasLtMatrixLayoutSetAttribute(void *layout, int attribute, const void *value, size_t size);
