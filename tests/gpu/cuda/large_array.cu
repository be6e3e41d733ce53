/* One array larger than the budget, used whole and a window at a time. */
#include "common.cuh"

int main() {
    constexpr size_t count = 768 * WORDS_PER_MIB, window = count / 12;
    uint32_t *words = device_words(count, 1);
    for (int step = 0; step < 3; step++) {
        for (size_t start = 0; start < count; start += window)
            for (int repeat = 0; repeat < 6; repeat++)
                scramble<<<BLOCKS, THREADS>>>(words + start, window);
        blend<<<BLOCKS, THREADS>>>(words, words + count / 2, count / 2);
        /* Odd bounds, so that these cross the seams between the parts. */
        CHECK(cudaMemcpyAsync(words + count / 2 + 5, words + 3, count + 12,
                              cudaMemcpyDeviceToDevice));
        CHECK(cudaMemsetAsync(words + window * (step + 1) - 77, step, 3 * MIB));
        scramble<<<BLOCKS, THREADS>>>(words, count);
    }
    Digest digest;
    digest.add_device(words, count * sizeof *words);
    digest.print();
    print_footprint(count * sizeof *words);
}
