/* A kernel adds 512,000 to a counter inside a malloc block, and again through a pointer that
 * another malloc block holds. Both are allocated before the program's first CUDA call. */
#include "common.cuh"

__global__ void count(unsigned *counter) {
    atomicAdd(counter, 1);
}

__global__ void count_through(unsigned **holder) {
    atomicAdd(*holder, 1);
}

int main() {
    constexpr size_t middle = 4 * WORDS_PER_MIB;
    auto *named = static_cast<unsigned *>(malloc(8 * MIB));
    auto *hidden = static_cast<unsigned *>(calloc(8, MIB));
    auto *holder = static_cast<unsigned **>(malloc(8 * MIB));
    REQUIRE(named && hidden && holder);
    named[middle] = 7;
    *holder = &hidden[middle];

    count<<<1000, 512>>>(&named[middle]);
    count_through<<<1000, 512>>>(holder);
    finish_kernels();
    printf("counters %u %u\n", named[middle], hidden[middle]);
    REQUIRE(named[middle] == 7 + 512000);
    REQUIRE(hidden[middle] == 512000);
    free(holder);
    free(hidden);
    free(named);
}
