/* A whole job for the commands' tests. It prints where each of its blocks lies. */
#include <unistd.h>

#include "tests/programs/cuda/support.h"

static void use_block(size_t size) {
    CUdeviceptr block = device_block(size);
    gpu_fill(block, size, 7, NULL);
    EXPECT(gpu_holds(block, size, 7));
    printf("%zuK %s\n", size >> 10, memory_kind(block));
    CHECK(cuMemFree_v2(block));
}

static void three_sizes(void) {
    start_gpu(0);
    use_block(MIB / 2);
    use_block(4 * MIB);
    use_block(16 * MIB);
}

static void medium_blocks(void) {
    start_gpu(0);
    for (int i = 0; i < 4; i++)
        use_block(MIB / 2);
}

/* For a card of 32 MiB. It needs its heap routed too. */
static void outgrow(void) {
    start_gpu(0);
    size_t size = 24 * MIB;
    uint32_t *heap = malloc(size);
    EXPECT(heap);
    CUdeviceptr blocks[] = {device_block(size), device_block(size), ADDRESS(heap)};
    for (uint32_t i = 0; i < 3; i++)
        gpu_fill(blocks[i], size, i, NULL);
    EXPECT(gpu_holds(blocks[0], size, 0) && gpu_holds(blocks[1], size, 1));
    EXPECT(host_holds(heap, size, 2));
    free(heap);
    puts("right");
}

/* Its blocks add no row and no peak after the first, so only a timed refresh shows them. */
static void until_killed(void) {
    start_gpu(0);
    for (int round = 0; round < 2000; round++) {
        use_block(4 * MIB);
        usleep(50000);
    }
}

int main(int argc, char **argv) {
    static const struct scenario scenarios[] = {SCENARIO(three_sizes),
                                                SCENARIO(medium_blocks),
                                                SCENARIO(outgrow),
                                                SCENARIO(until_killed),
                                                {0}};
    return run_scenario(scenarios, argc, argv);
}
