/* Four threads, each with its own stream and blocks, compete for the budget. */
#include "common.cuh"

#include <thread>

constexpr size_t COUNT = 32 * WORDS_PER_MIB, BYTES = 32 * MIB;
constexpr uint32_t WORKERS = 4, OWNED = 4;

static uint32_t *blocks[WORKERS][OWNED];

static void work(uint32_t worker) {
    cudaStream_t stream = new_stream();
    uint32_t **own = blocks[worker];
    for (uint32_t i = 0; i < OWNED; i++) {
        CHECK(cudaMalloc(&own[i], BYTES));
        fill<<<BLOCKS, THREADS, 0, stream>>>(own[i], COUNT, worker * OWNED + i);
    }
    for (uint32_t step = 0; step < 5 * OWNED; step++) {
        uint32_t *from = own[step % OWNED], *into = own[(step + 1) % OWNED];
        for (int repeat = 0; repeat < 4; repeat++)
            blend<<<BLOCKS, THREADS, 0, stream>>>(into, from, COUNT);
        CHECK(cudaMemcpyAsync(from, into + 1, MIB, cudaMemcpyDeviceToDevice, stream));
        if (step % WORKERS == worker)
            CHECK(cudaStreamSynchronize(stream));
    }
    CHECK(cudaGetLastError());
    CHECK(cudaStreamSynchronize(stream));
}

int main() {
    std::thread threads[WORKERS];
    for (uint32_t worker = 0; worker < WORKERS; worker++)
        threads[worker] = std::thread(work, worker);
    for (std::thread &thread : threads)
        thread.join();
    Digest digest;
    for (auto &own : blocks)
        for (uint32_t *block : own)
            digest.add_device(block, BYTES);
    digest.print();
    print_footprint(WORKERS * OWNED * BYTES);
}
