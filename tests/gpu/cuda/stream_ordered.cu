/* Stream-ordered blocks of many sizes, from the default pool and from one of its own, on streams of
 * every kind and with no wait in between. Bytes that are reused too early change the sums. */
#include "common.cuh"

constexpr size_t MOST_WORDS = 48 * WORDS_PER_MIB;
constexpr int LANES = 5, KEPT = 3;

/* Each lane adds to its own sums, on its own stream, and keeps its last few blocks. */
struct Lane {
    cudaStream_t stream;
    uint32_t *sums, *blocks[KEPT];
    size_t counts[KEPT];
};

static uint32_t next_random() {
    static uint32_t state = 1;
    return (state = state * 1664525 + 1013904223) >> 8;
}

static void use_and_free(Lane &lane, uint32_t *block, size_t count) {
    blend<<<BLOCKS, THREADS, 0, lane.stream>>>(lane.sums, block, count);
    CHECK(cudaFreeAsync(block, lane.stream));
}

int main() {
    cudaMemPoolProps properties = {};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    cudaMemPool_t pool;
    cudaEvent_t filled;
    CHECK(cudaMemPoolCreate(&pool, &properties));
    CHECK(cudaEventCreateWithFlags(&filled, cudaEventDisableTiming));

    cudaStream_t streams[LANES] = {new_stream(), new_stream(), cudaStreamLegacy,
                                   cudaStreamPerThread};
    CHECK(cudaStreamCreate(&streams[LANES - 1]));
    Lane lanes[LANES];
    for (uint32_t i = 0; i < LANES; i++)
        lanes[i] = {streams[i], device_words(MOST_WORDS, i), {}, {}};

    for (uint32_t round = 0; round < 300; round++) {
        Lane &maker = lanes[next_random() % LANES], &user = lanes[next_random() % LANES];
        size_t count = 1 + next_random() % (MOST_WORDS >> next_random() % 6);
        uint32_t *block, slot = next_random() % KEPT;
        if (round % 2)
            CHECK(cudaMallocAsync(&block, count * sizeof *block, maker.stream));
        else
            CHECK(cudaMallocFromPoolAsync(&block, count * sizeof *block, pool, maker.stream));
        fill<<<BLOCKS, THREADS, 0, maker.stream>>>(block, count, round);
        CHECK(cudaEventRecord(filled, maker.stream));
        CHECK(cudaStreamWaitEvent(user.stream, filled));
        if (user.blocks[slot])
            use_and_free(user, user.blocks[slot], user.counts[slot]);
        user.blocks[slot] = block;
        user.counts[slot] = count;

        /* The new stream may get the old one's handle, while that has frees queued. */
        if (round % 40 == 39) {
            CHECK(cudaEventRecord(filled, lanes[0].stream));
            CHECK(cudaStreamDestroy(lanes[0].stream));
            lanes[0].stream = new_stream();
            CHECK(cudaStreamWaitEvent(lanes[0].stream, filled));
        }
        if (round % 100 == 99)
            CHECK(cudaMemPoolTrimTo(pool, 0));
    }
    for (Lane &lane : lanes) {
        for (int slot = 0; slot < KEPT; slot++) {
            if (lane.blocks[slot])
                use_and_free(lane, lane.blocks[slot], lane.counts[slot]);
        }
    }
    CHECK(cudaDeviceSynchronize());
    Digest digest;
    for (const Lane &lane : lanes)
        digest.add_device(lane.sums, MOST_WORDS * sizeof *lane.sums);
    CHECK(cudaMemPoolDestroy(pool));
    digest.print();
}
