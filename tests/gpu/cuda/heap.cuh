/* Runs a kernel over a malloc block: in place with HEAP_IN_PLACE set, which needs the shim, and
 * otherwise through a device copy, which gives the native result to compare with. */
#pragma once

#include "common.cuh"

constexpr size_t HEAP_COUNT = 16 * WORDS_PER_MIB, HEAP_BYTES = 16 * MIB;

inline void scramble_on_gpu(uint32_t *heap) {
    if (getenv("HEAP_IN_PLACE")) {
        scramble<<<BLOCKS, THREADS>>>(heap, HEAP_COUNT);
        finish_kernels();
        return;
    }
    uint32_t *copy = device_words(HEAP_COUNT, 0);
    CHECK(cudaMemcpy(copy, heap, HEAP_BYTES, cudaMemcpyHostToDevice));
    scramble<<<BLOCKS, THREADS>>>(copy, HEAP_COUNT);
    finish_kernels();
    CHECK(cudaMemcpy(heap, copy, HEAP_BYTES, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(copy));
}
