/* device_faults: one of each thing that a program does with device blocks, to be run while driver
 * calls fail. It needs two GPUs, a threshold of at most 64K and limits of 1M. At the end it asks
 * for the whole limit, which shows that no budget was lost, and then empties the shim's cache. */
#include "tests/programs/cuda/device_kit.h"

enum { SIZE = 64 << 10, LIMIT = 1 << 20 };

static CUcontext context;

static void expect_thread_unchanged(void) {
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    CHECK(cuThreadExchangeStreamCaptureMode(&mode));
    EXPECT_EQUAL(mode, CU_STREAM_CAPTURE_MODE_GLOBAL);
    EXPECT(current_context() == context);
}

/* The last kernel is still queued at the free, and would spoil a block that is reused too early. */
static void use(CUdeviceptr block, CUstream stream) {
    static uint32_t seed;
    expect_thread_unchanged();
    gpu_fill(block, SIZE, seed += 100, stream);
    EXPECT(gpu_holds(block, SIZE, seed));
    gpu_add(block, SIZE, 1, stream);
}

static void plain_and_pitched(CUstream stream) {
    CUdeviceptr block = device_block(SIZE);
    size_t pitch;
    use(block, stream);
    CHECK(cuMemFree_v2(block));
    CHECK(cuMemAllocPitch_v2(&block, &pitch, 1000, SIZE / 1024, 4));
    use(block, NULL);
    CHECK(cuMemFree_v2(block));
}

static void pooled(CUstream stream) {
    for (int round = 0; round < 3; round++) {
        CUstream own = round < 2 ? stream : NULL;
        CUdeviceptr block = pool_block(SIZE, own);
        use(block, own);
        CHECK(cuMemFreeAsync(block, own));
    }
}

static void own_managed(void) {
    CUdeviceptr block;
    CHECK(alloc_managed(&block, SIZE));
    use(block, NULL);
    CHECK(cuMemFree_v2(block));
}

static void other_gpu(void) {
    context = start_gpu(1);
    CUdeviceptr freed = device_block(SIZE), lost = device_block(SIZE);
    use(lost, NULL);
    context = start_gpu(0);
    CHECK(cuMemFree_v2(freed));
    CHECK(cuDevicePrimaryCtxReset_v2(1));
}

int main(void) {
    context = start_gpu(0);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    plain_and_pitched(stream);
    pooled(stream);
    own_managed();
    other_gpu();
    empty_cache();
    CUdeviceptr all = device_block(LIMIT);
    CHECK(cuMemFree_v2(all));
    empty_cache();
    expect_thread_unchanged();
}
