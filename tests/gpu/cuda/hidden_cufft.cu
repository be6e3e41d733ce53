/* cuFFT's plans have tables and work areas of their own: the largest for a prime length. */
#include "products.cuh"

#include <cufft.h>

constexpr int COUNT = 8, POINTS = BLOCK_BYTES / sizeof(cufftComplex), PRIME = 1000003;

__global__ void fill_signal(cufftComplex *signal, uint32_t seed) {
    EACH_INDEX(i, POINTS) {
        signal[i] = {test_word(i, seed) % 256 / 256.0F, test_word(i, ~seed) % 256 / 256.0F};
    }
}

int main() {
    Products products;
    cufftComplex *signals[COUNT];
    for (int i = 0; i < COUNT; i++) {
        CHECK(cudaMalloc(&signals[i], BLOCK_BYTES));
        fill_signal<<<BLOCKS, THREADS>>>(signals[i], i);
    }
    cufftHandle plans[2];
    CHECK(cufftPlan1d(&plans[0], POINTS, CUFFT_C2C, 1));
    CHECK(cufftPlan1d(&plans[1], PRIME, CUFFT_C2C, POINTS / PRIME));

    /* Two transforms scale a signal by its length, which a float bears for these few rounds. */
    for (int round = 0; round < ROUNDS; round++) {
        products.queue();
        for (int i = 0; i < COUNT; i++)
            CHECK(cufftExecC2C(plans[i % 2], signals[i], signals[i], CUFFT_FORWARD));
    }
    products.finish(signals);
}
