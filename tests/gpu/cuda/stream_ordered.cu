/* Stream-ordered blocks from the default pool and from one of its own, with no wait in between. */
#include "common.cuh"

int main() {
    constexpr size_t count = 16 * WORDS_PER_MIB, bytes = 16 * MIB;
    cudaMemPoolProps properties = {};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    cudaMemPool_t pool;
    CHECK(cudaMemPoolCreate(&pool, &properties));

    cudaStream_t streams[] = {new_stream(), new_stream()};
    uint32_t *sums[] = {device_words(count, 1), device_words(count, 2)};
    for (uint32_t round = 0; round < 16; round++) {
        cudaStream_t stream = streams[round % 2];
        uint32_t *scratch;
        if (round % 4 < 2)
            CHECK(cudaMallocAsync(&scratch, bytes, stream));
        else
            CHECK(cudaMallocFromPoolAsync(&scratch, bytes, pool, stream));
        fill<<<BLOCKS, THREADS, 0, stream>>>(scratch, count, round);
        blend<<<BLOCKS, THREADS, 0, stream>>>(sums[round % 2], scratch, count);
        CHECK(cudaFreeAsync(scratch, stream));
    }
    Digest digest;
    for (uint32_t *sum : sums)
        digest.add_device(sum, bytes);
    CHECK(cudaMemPoolDestroy(pool));
    digest.print();
}
