/* A kernel spins until a later launch releases it; the launches in between name every block, so
 * a pager that waits for an idle device without a bound would never get to the release. */
#include "common.cuh"

constexpr size_t COUNT = 32 * WORDS_PER_MIB, BYTES = 32 * MIB;
constexpr uint32_t BLOCK_COUNT = 8;
/* About half a minute: even a failing run gives the GPU back. */
constexpr long long PATIENCE = 60000000000;

enum : uint32_t { HELD, RELEASED, GAVE_UP };

__global__ void spin(volatile uint32_t *flag, uint32_t *words) {
    long long start = clock64();
    while (*flag == HELD)
        if (clock64() - start > PATIENCE)
            *flag = GAVE_UP;
    words[0] = scrambled(words[0]);
}

__global__ void release(uint32_t *flag) {
    atomicCAS(flag, HELD, RELEASED);
}

int main() {
    uint32_t *flag = device_words(1, 0), *blocks[BLOCK_COUNT];
    for (uint32_t i = 0; i < BLOCK_COUNT; i++)
        blocks[i] = device_words(COUNT, i);
    cudaStream_t spinner = new_stream(), worker = new_stream();

    /* The first round spins for no time. It loads each kernel, which may wait for an idle device.
     */
    for (int round = 0; round < 3; round++) {
        uint32_t state = round == 0 ? RELEASED : HELD;
        CHECK(cudaMemcpy(flag, &state, sizeof state, cudaMemcpyHostToDevice));
        finish_kernels();
        spin<<<1, 1, 0, spinner>>>(flag, blocks[0]);
        for (uint32_t i = 1; i < BLOCK_COUNT; i++)
            for (int repeat = 0; repeat < 4; repeat++)
                scramble<<<BLOCKS, THREADS, 0, worker>>>(blocks[i], COUNT);
        release<<<1, 1, 0, worker>>>(flag);
        finish_kernels();
        CHECK(cudaMemcpy(&state, flag, sizeof state, cudaMemcpyDeviceToHost));
        REQUIRE(state == RELEASED);
    }
    Digest digest;
    for (uint32_t *block : blocks)
        digest.add_device(block, BYTES);
    digest.print();
    print_footprint(BLOCK_COUNT * BYTES);
}
