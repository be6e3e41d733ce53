/* GB/s of repeated copies to the device, from a malloc block and from one pinned by hand. */
#include "clock.cuh"

constexpr size_t COUNT = 256 * WORDS_PER_MIB, BYTES = 256 * MIB;

static double speed(uint32_t *device, const uint32_t *host) {
    return BYTES / 1e9 / seconds_of(3, [&] {
               CHECK(cudaMemcpy(device, host, BYTES, cudaMemcpyHostToDevice));
               CHECK(cudaDeviceSynchronize());
           });
}

int main() {
    /* No kernel runs, so that it is the copies that get the block pinned. */
    uint32_t *heap = heap_words(COUNT, 1), *pinned, *device;
    CHECK(cudaMalloc(&device, BYTES));
    CHECK(cudaMallocHost(&pinned, BYTES));
    memcpy(pinned, heap, BYTES);
    double from_heap = 0, from_pinned = 0;
    for (int round = 0; round < 6; round++) {
        from_heap = std::max(from_heap, speed(device, heap));
        from_pinned = std::max(from_pinned, speed(device, pinned));
    }
    printf("heap %f\npinned %f\n", from_heap, from_pinned);
}
