/* Microseconds to allocate and free 16 MiB, once warm. */
#include "clock.cuh"

int main() {
    double seconds = best_seconds_of(10, 20, [] {
        void *block;
        CHECK(cudaMalloc(&block, 16 * MIB));
        CHECK(cudaFree(block));
    });
    printf("us %f\n", seconds * 1e6);
}
