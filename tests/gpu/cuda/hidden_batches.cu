/* Products of one shape go to cuBLAS singly, with strides and by arrays of pointers. It may run the
 * same kernel for all three, and only in the last do the arguments not name the matrices. */
#include "products.cuh"

constexpr int COUNT = 8, SIDE = 2048;
constexpr size_t STRIDE = size_t{SIDE} * SIDE, BATCH = BLOCK_HALVES / STRIDE;

static half *blocks[COUNT], **arrays;
static const float scale = 1 / sqrtf(SIDE), zero = 0;

static void singly(cublasHandle_t handle, int to, int by, int from) {
    for (size_t at = 0; at < BLOCK_HALVES; at += STRIDE)
        multiply(handle, SIDE, blocks[to] + at, blocks[by] + at, blocks[from] + at);
}

static void with_strides(cublasHandle_t handle, int to, int by, int from) {
    CHECK(cublasGemmStridedBatchedEx(handle, CUBLAS_OP_T, CUBLAS_OP_N, SIDE, SIDE, SIDE, &scale,
                                     blocks[by], CUDA_R_16F, SIDE, STRIDE, blocks[from], CUDA_R_16F,
                                     SIDE, STRIDE, &zero, blocks[to], CUDA_R_16F, SIDE, STRIDE,
                                     BATCH, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
}

static void by_pointers(cublasHandle_t handle, int to, int by, int from) {
    auto array = [](int block) { return reinterpret_cast<void **>(arrays + block * BATCH); };
    CHECK(cublasGemmBatchedEx(handle, CUBLAS_OP_T, CUBLAS_OP_N, SIDE, SIDE, SIDE, &scale, array(by),
                              CUDA_R_16F, SIDE, array(from), CUDA_R_16F, SIDE, &zero, array(to),
                              CUDA_R_16F, SIDE, BATCH, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
}

int main() {
    Products products;
    half *matrices[COUNT][BATCH];
    for (int i = 0; i < COUNT; i++) {
        blocks[i] = device_halves(100 + i);
        for (size_t k = 0; k < BATCH; k++)
            matrices[i][k] = blocks[i] + k * STRIDE;
    }
    CHECK(cudaMalloc(&arrays, sizeof matrices));
    CHECK(cudaMemcpy(arrays, matrices, sizeof matrices, cudaMemcpyHostToDevice));

    /* The first half of the blocks is a chain of states, and the second its weights. */
    constexpr int LENGTH = COUNT / 2;
    int step = 0;
    for (int round = 0; round < ROUNDS; round++)
        for (auto product : {singly, with_strides, by_pointers}) {
            if (product != with_strides)
                products.queue();
            int from = step++ % LENGTH;
            product(products.handle, (from + 1) % LENGTH, LENGTH + from, from);
        }
    products.finish(blocks);
}
