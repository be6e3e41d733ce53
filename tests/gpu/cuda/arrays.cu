/* Three 16 MiB arrays and a small one, on the default stream and on another. */
#include "common.cuh"

int main() {
    constexpr size_t count = 16 * WORDS_PER_MIB;
    uint32_t *small = device_words(1024, 1), *first = device_words(count, 2);
    uint32_t *second = device_words(count, 3), *third = device_words(count, 4);
    cudaStream_t stream = new_stream();
    scramble<<<BLOCKS, THREADS, 0, stream>>>(third, count);
    blend<<<BLOCKS, THREADS>>>(first, second, count);
    blend<<<BLOCKS, THREADS>>>(first, small, 1024);
    CHECK(cudaStreamSynchronize(stream));
    blend<<<BLOCKS, THREADS>>>(first, third, count);

    /* Freed with a kernel still queued: the block must not be reused before that has run. */
    CHECK(cudaFree(third));
    uint32_t *fourth;
    CHECK(cudaMalloc(&fourth, count * sizeof *fourth));
    fill<<<BLOCKS, THREADS, 0, stream>>>(fourth, count, 5);

    Digest digest;
    digest.add_device(first, count * sizeof *first);
    digest.add_device(fourth, count * sizeof *fourth);
    for (uint32_t *block : {small, first, second, fourth})
        CHECK(cudaFree(block));
    digest.print();
}
