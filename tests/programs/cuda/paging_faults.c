/* paging_faults SCENARIO: a little of everything that the pager does, to be run while driver calls
 * fail. With a vram_limit of 8M, five blocks do not fit. */
#include "tests/programs/compat/torch.h"
#include "tests/programs/cuda/paging_kit.h"

static void plain_and_pooled(void) {
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr pooled = pool_block(GRANULE, stream);
    struct crowd crowd;
    gpu_fill(pooled, SAMPLE, 3, stream);
    crowd_gather(&crowd, 4, stream);
    crowd_sweep(&crowd, 1, stream);
    gpu_add(pooled, SAMPLE, 1, stream);
    EXPECT(gpu_holds(pooled, SAMPLE, 4));
    crowd_check_and_free(&crowd);
    CHECK(cuMemFreeAsync(pooled, stream));
}

static void tensors(void) {
    enum { COUNT = 6, LONGER_THAN_GRACE = 9 };
    CUdeviceptr blocks[COUNT];
    for (uint32_t i = 0; i < COUNT; i++) {
        torch_allocated(0, blocks[i] = device_block(GRANULE), GRANULE);
        gpu_fill(blocks[i], SAMPLE, i, NULL);
    }
    torch_freed(0, blocks[0], GRANULE);
    for (size_t i = 0; i <= LONGER_THAN_GRACE; i++)
        gpu_add(blocks[1 + i % (COUNT - 1)], SAMPLE, 1, NULL);
    torch_allocated(0, blocks[0], GRANULE);
    gpu_fill(blocks[0], SAMPLE, 2, NULL);
    for (uint32_t i = 0; i < COUNT; i++)
        EXPECT(gpu_holds(blocks[i], SAMPLE, i + 2));
}

static void mapped(void) {
    enum { COUNT = 5 };
    CUdeviceptr block = mapped_block(COUNT * GRANULE);
    for (uint32_t i = COUNT; i-- > 0;)
        gpu_fill(block + i * GRANULE, SAMPLE, i, NULL);
    for (uint32_t i = 0; i < COUNT; i++)
        EXPECT(gpu_holds(block + i * GRANULE, SAMPLE, i));
    free_mapped_block(block, COUNT * GRANULE);
}

static void peer(void) {
    CUcontext owner = current_context();
    CUdeviceptr block = device_block(GRANULE);
    start_gpu(1);
    CHECK(cuCtxEnablePeerAccess(owner, 0));
    gpu_fill(block, SAMPLE, 3, NULL);
    EXPECT(gpu_holds(block, SAMPLE, 3));
    CHECK(cuMemFree_v2(block));
}

int main(int argc, char **argv) {
    static const struct scenario scenarios[] = {
        SCENARIO(plain_and_pooled), SCENARIO(tensors), SCENARIO(mapped), SCENARIO(peer), {0}};
    start_gpu(0);
    int status = run_scenario(scenarios, argc, argv);
    empty_cache();
    return status;
}
