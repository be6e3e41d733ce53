/* Host callbacks, where no CUDA call is allowed, free a block that the GPU used and make another.
 */
#include "heap.cuh"

static Digest digest;

static void replace(void *slot) {
    uint32_t *&words = *static_cast<uint32_t **>(slot);
    digest.add_host(words, HEAP_BYTES);
    uint32_t seed = words[0];
    free(words);
    words = heap_words(HEAP_COUNT, seed);
}

static void replace_in_old_style(cudaStream_t, cudaError_t status, void *slot) {
    CHECK(status);
    replace(slot);
}

int main() {
    cudaStream_t stream = new_stream();
    uint32_t *words = heap_words(HEAP_COUNT, 1);
    for (int round = 0; round < 4; round++) {
        scramble_on_gpu(words);
        if (round % 2)
            CHECK(cudaStreamAddCallback(stream, replace_in_old_style, &words, 0));
        else
            CHECK(cudaLaunchHostFunc(stream, replace, &words));
        CHECK(cudaStreamSynchronize(stream));
    }
    scramble_on_gpu(words);
    digest.add_host(words, HEAP_BYTES);
    digest.print();
}
