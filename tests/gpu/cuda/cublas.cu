/* A matrix product of small whole numbers, which is exact whichever kernel cuBLAS chooses. */
#include "common.cuh"

#include <cublas_v2.h>

constexpr int SIDE = 1024;
constexpr size_t COUNT = size_t{SIDE} * SIDE;

__global__ void fill_small(float *values, uint32_t seed) {
    EACH_INDEX(i, COUNT) {
        values[i] = static_cast<float>(1 + test_word(i, seed) % 8);
    }
}

int main() {
    float *matrices[3];
    for (uint32_t i = 0; i < 3; i++) {
        CHECK(cudaMalloc(&matrices[i], COUNT * sizeof(float)));
        fill_small<<<BLOCKS, THREADS>>>(matrices[i], i);
    }
    cublasHandle_t handle;
    CHECK(cublasCreate(&handle));
    const float one = 1;
    CHECK(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_T, SIDE, SIDE, SIDE, &one, matrices[0], SIDE,
                      matrices[1], SIDE, &one, matrices[2], SIDE));
    CHECK(cublasSaxpy(handle, COUNT, &one, matrices[0], 1, matrices[2], 1));
    int largest[2] = {};
    CHECK(cublasIsamax(handle, COUNT, matrices[2], 1, largest));

    Digest digest;
    digest.add_host(largest, sizeof largest);
    digest.add_device(matrices[2], COUNT * sizeof(float));
    CHECK(cublasDestroy(handle));
    digest.print();
}
