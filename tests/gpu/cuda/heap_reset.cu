/* A malloc block outlives cudaDeviceReset, for the CPU, for kernels and for an exit handler. */
#include "heap.cuh"

static uint32_t *kept;
static Digest digest;

static void last_use() {
    digest.add_host(kept, HEAP_BYTES);
    free(kept);
    digest.print();
}

int main() {
    /* Registered first, so that it runs after the runtime's own teardown. */
    REQUIRE(atexit(last_use) == 0);
    kept = heap_words(HEAP_COUNT, 1);
    for (uint32_t round = 0; round < 2; round++) {
        uint32_t *brief = heap_words(HEAP_COUNT, 2 + round);
        device_words(HEAP_COUNT, 0); /* Left for the reset to free. */
        scramble_on_gpu(kept);
        scramble_on_gpu(brief);
        CHECK(cudaDeviceReset());
        digest.add_host(brief, HEAP_BYTES);
        free(brief);
        kept[round]++;
    }
    scramble_on_gpu(kept);
}
