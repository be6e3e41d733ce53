/* launch_loop LAUNCHES IDLE_MIB [BLOCKS]: queues a kernel that names three of 16 blocks, over and
 * over; or one of so many. A block of IDLE_MIB comes last and is never named, so a job can be over
 * its budget with nothing to move. */
#include "tests/programs/cuda/paging_kit.h"

enum { MOST_BLOCKS = 256, WARM_SWEEPS = 4 };

static CUdeviceptr blocks[MOST_BLOCKS];
static size_t block_count = 16, spread = 1;

static inline void queue_launch(CUfunction combine, CUstream stream, size_t i) {
    struct combine_job job = {.out = blocks[i % block_count],
                              .left = blocks[(i + spread) % block_count] + SAMPLE,
                              .right = blocks[(i + 5 * spread) % block_count]};
    CHECK(launch(combine, stream, (void *[]){&job}));
}

/* Callgrind counts within it. */
static __attribute__((noinline)) void queue_launches(CUfunction combine, CUstream stream,
                                                     size_t count) {
    for (size_t i = 0; i < count; i++)
        queue_launch(combine, stream, i);
}

int main(int argc, char **argv) {
    EXPECT(argc >= 3);
    size_t idle_size = strtoul(argv[2], NULL, 10) * MIB;
    if (argc > 3) {
        block_count = strtoul(argv[3], NULL, 10);
        spread = 0;
    }
    EXPECT(block_count > 0 && block_count <= MOST_BLOCKS);
    start_gpu(0);
    for (size_t i = 0; i < block_count; i++)
        blocks[i] = device_block(GRANULE);
    if (idle_size > 0)
        device_block(idle_size);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    for (size_t i = 0; i < WARM_SWEEPS * block_count; i++)
        queue_launch(kernel("combine"), stream, i);
    queue_launches(kernel("combine"), stream, strtoul(argv[1], NULL, 10));
    CHECK(cuCtxSynchronize());
}
