/* A transform and its inverse, long enough for cuFFT to allocate a work area of its own. */
#include "common.cuh"

#include <cufft.h>

constexpr int LENGTH = 1 << 21;
constexpr size_t BYTES = LENGTH * sizeof(cufftComplex);

__global__ void fill_signal(cufftComplex *signal) {
    EACH_INDEX(i, LENGTH) {
        signal[i] = {test_word(i, 1) % 256 / 256.0F, test_word(i, 2) % 256 / 256.0F};
    }
}

int main() {
    cufftComplex *signal, *spectrum;
    CHECK(cudaMalloc(&signal, BYTES));
    CHECK(cudaMalloc(&spectrum, BYTES));
    fill_signal<<<BLOCKS, THREADS>>>(signal);
    cufftHandle plan;
    CHECK(cufftPlan1d(&plan, LENGTH, CUFFT_C2C, 1));

    Digest digest;
    CHECK(cufftExecC2C(plan, signal, spectrum, CUFFT_FORWARD));
    digest.add_device(spectrum, BYTES);
    CHECK(cufftExecC2C(plan, spectrum, spectrum, CUFFT_INVERSE));
    digest.add_device(spectrum, BYTES);
    CHECK(cufftDestroy(plan));
    digest.print();
}
