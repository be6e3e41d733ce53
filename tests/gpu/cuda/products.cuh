/* cuBLAS products that take turns with a case's own work. The pager knows their kernels, so it
 * moves memory beside them, and they need enough of the budget to push the case's blocks out. */
#pragma once

#include "common.cuh"

#include <cmath>
#include <cublas_v2.h>
#include <cuda_fp16.h>

constexpr size_t BLOCK_BYTES = 32 * MIB, BLOCK_WORDS = 32 * WORDS_PER_MIB;
constexpr size_t BLOCK_HALVES = BLOCK_BYTES / sizeof(half);
constexpr int ROUNDS = 6;

/* With a variance of 1. */
__global__ void fill_halves(half *values, uint32_t seed) {
    EACH_INDEX(i, BLOCK_HALVES) {
        values[i] = __float2half((test_word(i, seed) % 1023 - 511.0F) / 295);
    }
}

inline half *device_halves(uint32_t seed) {
    half *values;
    CHECK(cudaMalloc(&values, BLOCK_BYTES));
    fill_halves<<<BLOCKS, THREADS>>>(values, seed);
    return values;
}

/* Square, and scaled so that a chain of products keeps its size. */
inline void multiply(cublasHandle_t handle, int side, half *to, const half *by, const half *from) {
    const float scale = 1 / sqrtf(side), zero = 0;
    CHECK(cublasGemmEx(handle, CUBLAS_OP_T, CUBLAS_OP_N, side, side, side, &scale, by, CUDA_R_16F,
                       side, from, CUDA_R_16F, side, &zero, to, CUDA_R_16F, side,
                       CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
}

struct Products {
    static constexpr int LENGTH = 4, SIDE = 4096;
    cublasHandle_t handle;
    half *weights[LENGTH], *states[LENGTH];

    Products() {
        CHECK(cublasCreate(&handle));
        for (int i = 0; i < LENGTH; i++) {
            weights[i] = device_halves(i);
            states[i] = device_halves(LENGTH + i);
        }
    }

    void queue() {
        for (int i = 0; i < 2 * LENGTH; i++)
            multiply(handle, SIDE, states[(i + 1) % LENGTH], weights[i % LENGTH],
                     states[i % LENGTH]);
    }

    /* Prints the digest of the case's blocks and of the products, and the footprint of both. */
    template <typename Word, size_t COUNT> void finish(Word *(&blocks)[COUNT]) {
        Digest digest;
        for (Word *block : blocks)
            digest.add_device(block, BLOCK_BYTES);
        digest.add_device(states[0], BLOCK_BYTES);
        digest.print();
        print_footprint((COUNT + 2 * LENGTH) * BLOCK_BYTES);
        CHECK(cublasDestroy(handle));
    }
};
