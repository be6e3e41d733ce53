/* device_pools SCENARIO: stream-ordered allocation. A latch holds a stream up, so a call that
 * waits for that stream hangs, and a block that is reused too early gets the late writes. */
#include "tests/programs/cuda/device_kit.h"

enum { SIZE = 4 << 20 };

static CUdeviceptr freed;
static uint32_t *latch;

static void free_behind_latch(CUdeviceptr block, CUstream stream) {
    freed = block;
    latch = write_and_free_late(freed, SIZE, stream);
}

static void expect_own_block(CUstream stream) {
    CUdeviceptr block = pool_block(SIZE, stream);
    EXPECT(block != freed);
    expect_no_late_writes(block, SIZE, stream, latch);
    puts(memory_kind(block));
}

static void same_stream(void) {
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    free_behind_latch(pool_block(SIZE, stream), stream);
    CUdeviceptr block = pool_block(SIZE, stream);
    gpu_fill(block, SIZE, 2, stream);
    open_latch(latch);
    EXPECT(gpu_holds(block, SIZE, 2));
    puts(block == freed ? "reused" : "fresh");
}

static void other_stream(void) {
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    free_behind_latch(pool_block(SIZE, stream), stream);
    expect_own_block(new_stream(CU_STREAM_NON_BLOCKING));
}

static void once_finished(void) {
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    free_behind_latch(pool_block(SIZE, stream), stream);
    open_latch(latch);
    CHECK(cuStreamSynchronize(stream));
    puts(pool_block(SIZE, new_stream(0)) == freed ? "reused" : "fresh");
}

static void plain_block_freed_in_order(void) {
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    free_behind_latch(device_block(SIZE), stream);
    EXPECT(device_block(SIZE) != freed);
    expect_own_block(new_stream(CU_STREAM_NON_BLOCKING));
}

static void plain_free_does_not_wait(void) {
    CUdeviceptr block = pool_block(SIZE, NULL);
    CHECK(cuCtxSynchronize());
    latch = close_latch(NULL);
    puts(memory_kind(block));
    CHECK(cuMemFree_v2(block));
    open_latch(latch);
}

/* The next three have two streams that go by one handle. */
static void *allocate_on_own_stream(void *unused) {
    start_gpu(0);
    expect_own_block(CU_STREAM_PER_THREAD);
    return unused;
}

static void other_threads_stream(void) {
    free_behind_latch(pool_block(SIZE, CU_STREAM_PER_THREAD), CU_STREAM_PER_THREAD);
    on_threads(1, allocate_on_own_stream);
}

static void other_contexts_stream(void) {
    CUcontext context;
    free_behind_latch(pool_block(SIZE, NULL), NULL);
    CHECK(cuCtxCreate_v2(&context, 0, 0));
    expect_own_block(NULL);
}

static void other_devices_stream(void) {
    CUmemoryPool pool;
    CHECK(cuDeviceGetDefaultMemPool(&pool, 0));
    CHECK(cuMemPoolSetAccess(
        pool, &(CUmemAccessDesc){on_device(1), CU_MEM_ACCESS_FLAGS_PROT_READWRITE}, 1));
    CUdeviceptr block = pool_block(SIZE, NULL);
    CHECK(cuCtxSynchronize());
    start_gpu(1);
    free_behind_latch(block, NULL);
    start_gpu(0);
    expect_own_block(NULL);
}

static void destroyed_stream(void) {
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    free_behind_latch(pool_block(SIZE, stream), stream);
    CHECK(cuStreamDestroy_v2(stream));
    expect_own_block(new_stream(CU_STREAM_NON_BLOCKING));
}

static void streams_device(void) {
    start_gpu(1);
    CUstream stream = new_stream(0);
    CUcontext context = start_gpu(0);
    CUdeviceptr block = pool_block(SIZE, stream);
    int device;
    CHECK(cuPointerGetAttribute(&device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, block));
    printf("%s %d\n", memory_kind(block), device);
    CHECK(cuMemFreeAsync(block, stream));
    EXPECT(current_context() == context);
}

static void survives_reset(void) {
    CUdeviceptr block = pool_block(SIZE, NULL);
    gpu_fill(block, SIZE, 6, NULL);
    CHECK(cuMemFreeAsync(pool_block(SIZE, NULL), NULL));
    CHECK(cuCtxSynchronize());
    CHECK(cuDevicePrimaryCtxReset_v2(0));
    forget_kernels();
    start_gpu(0);
    gpu_fill(pool_block(SIZE, NULL), SIZE, 0, NULL);
    gpu_add(block, SIZE, 1, NULL);
    EXPECT(gpu_holds(block, SIZE, 7));
    puts(memory_kind(block));
    CHECK(cuMemFreeAsync(block, NULL));
}

/* A pool for IPC, the same as the current one, a host pool, and another GPU's. */
static void special_pools(void) {
    const int type = CU_MEM_ALLOCATION_TYPE_PINNED;
    CUmemoryPool shared = new_pool(type, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, on_device(0));
    CUmemPoolPtrExportData exported;
    CUdeviceptr block;
    CHECK(cuMemAllocFromPoolAsync(&block, SIZE, shared, NULL));
    CHECK(cuMemPoolExportPointer(&exported, block));
    CHECK(cuDeviceSetMemPool(0, shared));
    CHECK(cuMemPoolExportPointer(&exported, pool_block(SIZE, NULL)));
    CUmemLocation places[] = {{CU_MEM_LOCATION_TYPE_HOST, 0}, on_device(1)};
    for (size_t i = 0; i < 2; i++) {
        CHECK(cuMemAllocFromPoolAsync(&block, SIZE, new_pool(type, 0, places[i]), NULL));
        puts(memory_kind(block));
    }
}

static void many_pools(void) {
    CUdeviceptr block;
    for (int i = 0; i < 1000; i++) {
        CUmemoryPool pool = new_pool(CU_MEM_ALLOCATION_TYPE_PINNED, 0, on_device(0));
        if (i < 999)
            CHECK(cuMemPoolDestroy(pool));
        else
            CHECK(cuMemAllocFromPoolAsync(&block, SIZE, pool, NULL));
    }
    puts(memory_kind(block));
}

/* The host runs far ahead of the GPU, with a new size each time. */
static void run_ahead(void) {
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    for (size_t size = 2 * MIB; size < 16 * MIB; size += size / 3 / 4096 * 4096) {
        CUdeviceptr block = pool_block(size, stream);
        CHECK(LAUNCH("slow_add", stream, &block, &(uint64_t){1}, &(uint32_t){1}, &(uint32_t){20}));
        CHECK(cuMemFreeAsync(block, stream));
    }
    CHECK(cuCtxSynchronize());
}

int main(int argc, char **argv) {
    static const struct scenario scenarios[] = {SCENARIO(same_stream),
                                                SCENARIO(other_stream),
                                                SCENARIO(once_finished),
                                                SCENARIO(plain_block_freed_in_order),
                                                SCENARIO(plain_free_does_not_wait),
                                                SCENARIO(other_threads_stream),
                                                SCENARIO(other_contexts_stream),
                                                SCENARIO(other_devices_stream),
                                                SCENARIO(destroyed_stream),
                                                SCENARIO(streams_device),
                                                SCENARIO(survives_reset),
                                                SCENARIO(special_pools),
                                                SCENARIO(many_pools),
                                                SCENARIO(run_ahead),
                                                {0}};
    start_gpu(0);
    return run_scenario(scenarios, argc, argv);
}
