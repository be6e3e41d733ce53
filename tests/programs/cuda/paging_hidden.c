/* paging_hidden SCENARIO: writes to a block that their kernels' arguments do not name, while it is
 * paged out. With NAMED_ONCE set, an earlier kernel has named it. */
#include "tests/programs/cuda/paging_kit.h"

enum { CROWD = 12 };

static struct crowd crowd;
static CUstream own, held;
static CUdeviceptr block;

/* Kernels add to the block through a pointer in device memory. It takes the place
 * of a crowd that was paging, so that it starts on the device, and is the next to go. */
static CUdeviceptr hide_block(void) {
    static uint32_t words[WORDS(GRANULE)];
    struct crowd leaving;
    crowd_gather(&leaving, 4, own);
    crowd_gather(&crowd, CROWD, own);
    crowd_sweep(&crowd, 2, own);
    crowd_sweep(&leaving, 1, own);
    crowd_check_and_free(&leaving);
    CUdeviceptr slot = device_block(sizeof slot);
    block = device_block(GRANULE);
    host_fill(words, GRANULE, 0);
    CHECK(cuMemcpyHtoD_v2(block, words, GRANULE));
    if (getenv("NAMED_ONCE"))
        gpu_add(block, GRANULE, 0, NULL);
    CHECK(cuMemcpyHtoD_v2(slot, &block, sizeof block));
    CHECK(cuCtxSynchronize());
    return slot;
}

static void add_through(CUdeviceptr slot) {
    CHECK(LAUNCH("add_indirect", held, &slot, &(uint64_t){WORDS(GRANULE)}, &(uint32_t){1}));
}

static void queued_writes(void) {
    enum { TIMES = 12 };
    CUdeviceptr slot = hide_block();
    for (int i = 0; i < TIMES; i++)
        add_through(slot);
    crowd_sweep(&crowd, 3, own);
    EXPECT(gpu_holds(block, GRANULE, TIMES));
    CHECK(cuMemFree_v2(slot));
}

/* A write follows every launch, once the copies that it set off have run, but before the pager can
 * have seen that. If the block were still mapped then, the write would go to the old frame. */
static void write_in_each_move(void) {
    enum { SWEEPS = 4 };
    CUdeviceptr slot = hide_block();
    printf("%#llx\n", block);
    for (size_t i = 0; i < SWEEPS * crowd.count; i++) {
        gpu_add(crowd.blocks[i % crowd.count], SAMPLE, 1, own);
        CHECK(cuCtxSynchronize());
        add_through(slot);
        CHECK(cuCtxSynchronize());
    }
    crowd.sweeps += SWEEPS;
    EXPECT(gpu_holds(block, GRANULE, SWEEPS * crowd.count));
    CHECK(cuMemFree_v2(slot));
}

int main(int argc, char **argv) {
    static const struct scenario scenarios[] = {
        SCENARIO(queued_writes), SCENARIO(write_in_each_move), {0}};
    start_gpu(0);
    own = new_stream(CU_STREAM_NON_BLOCKING);
    held = new_stream(CU_STREAM_NON_BLOCKING);
    int status = run_scenario(scenarios, argc, argv);
    crowd_check_and_free(&crowd);
    empty_cache();
    return status;
}
