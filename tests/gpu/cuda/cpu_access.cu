/* The CPU reads and writes through a cudaMalloc pointer. */
#include "common.cuh"

int main() {
    constexpr size_t count = 16 * WORDS_PER_MIB;
    uint32_t *words = device_words(count, 1);
    for (size_t i = 0; i < count; i++) {
        REQUIRE(words[i] == test_word(i, 1));
        words[i] = test_word(i, 2);
    }
    scramble<<<BLOCKS, THREADS>>>(words, count);
    finish_kernels();
    for (size_t i = 0; i < count; i++)
        REQUIRE(words[i] == scrambled(test_word(i, 2)));
    CHECK(cudaFree(words));
}
