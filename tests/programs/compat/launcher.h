#pragma once

#include "tests/drivers/cuda/driver_api.h"

int launcher_call(int (*function)(void *), void *argument);
/* On the per-thread stream, with no work to do. */
int launcher_launch(void *function);

/* The first launches `function`, and gives BATCHED_STATUS if its numbers count up from 0. */
enum { BATCHED_STATUS = 77 };
int cublasGemmBatchedEx(void *function, long a, long b, long c, long d, long e, long f, long g,
                        long h, long i, long j, long k, long l, long m, long n, long o, long p,
                        long q, long r, long s);
int cublasLtMatrixLayoutSetAttribute(void *layout, int attribute, const void *value, size_t size);
