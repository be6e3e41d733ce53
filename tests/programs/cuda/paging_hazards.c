/* paging_hazards SCENARIO: what a pager could hang on, or move from under the GPU. With a
 * vram_limit of 16M, a crowd of 12 blocks does not fit. A block that must not move has its address
 * printed. */
#include <unistd.h>

#include "tests/programs/cuda/paging_kit.h"

enum { CROWD = 12, READ_WRITE = CU_MEM_ACCESS_FLAGS_PROT_READWRITE };

static struct crowd crowd;
static CUstream own, held;
static CUdeviceptr block;

static void gather_and_sweep(void) {
    crowd_gather(&crowd, CROWD, own);
    crowd_sweep(&crowd, 2, own);
}

static CUdeviceptr filled(CUdeviceptr address) {
    gpu_fill(address, GRANULE, 9, NULL);
    CHECK(cuCtxSynchronize());
    return address;
}

static void lower_flag(void) {
    block = device_block(GRANULE);
    CHECK(cuMemsetD32Async(block, 0, 1, held));
    gather_and_sweep();
}

static void sweep_and_raise_flag(void) {
    crowd_sweep(&crowd, 2, own);
    CHECK(LAUNCH("set_flag", own, &block, &(uint32_t){1}));
    CHECK(cuCtxSynchronize());
    crowd_sweep(&crowd, 2, own);
}

static void spin(void) {
    lower_flag();
    CHECK(LAUNCH("spin", held, &block));
    sweep_and_raise_flag();
}

static void wait_for_value(void) {
    lower_flag();
    CHECK(cuStreamWaitValue32_v2(held, block, 1, 0));
    sweep_and_raise_flag();
}

/* The first thread's copy waits inside the driver, and so inside the gate. */
static void *copy_or_raise(void *index) {
    uint32_t word;
    start_gpu(0);
    if (index) {
        usleep(50000);
        sweep_and_raise_flag();
    } else {
        CHECK(cuMemcpyDtoHAsync_v2(&word, block, sizeof word, held));
        EXPECT_EQUAL(word, 1);
    }
    return NULL;
}

static void spin_with_blocked_copy(void) {
    lower_flag();
    CHECK(LAUNCH("spin", held, &block));
    on_threads(2, copy_or_raise);
}

/* The kernel runs before anything pages, and allocations go on beside it. */
static void spin_from_the_start(void) {
    uint32_t *latch = close_latch(held);
    gather_and_sweep();
    open_latch(latch);
}

/* The calls of cuCtxGetId mark it in the log. */
static void marked_sweep(void) {
    unsigned long long id;
    CHECK(cuCtxGetId(NULL, &id));
    crowd_sweep(&crowd, 1, own);
    CHECK(cuCtxGetId(NULL, &id));
}

/* The kernel starts while blocks are paging, and names none of them. */
static void spin_beside_paging(void) {
    gather_and_sweep();
    uint32_t *latch = close_latch(held);
    marked_sweep();
    open_latch(latch);
}

/* For a long SIM_COPY_LAG. No call here waits for the pager's copies, which would hurry them. */
static void late_copies(void) {
    gather_and_sweep();
    marked_sweep();
}

/* No call in one context waits for the work of another. */
static void second_context(void) {
    CUcontext first = current_context(), second;
    CHECK(cuCtxCreate_v2(&second, 0, 0));
    block = filled(device_block(GRANULE));
    CHECK(LAUNCH("slow_add", NULL, &block, &(uint64_t){WORDS(GRANULE)}, &(uint32_t){1},
                 &(uint32_t){60}));
    CHECK(cuCtxSetCurrent(first));
    gather_and_sweep();
    CHECK(cuCtxSetCurrent(second));
    EXPECT(gpu_holds(block, GRANULE, 10));
    CHECK(cuCtxDestroy_v2(second));
    CHECK(cuCtxSetCurrent(first));
    crowd_sweep(&crowd, 2, own);
}

static void spin_again(void) {
    CHECK(cuMemsetD32Async(block, 0, 1, held));
    CHECK(cuStreamSynchronize(held));
    CHECK(LAUNCH("spin", held, &block));
}

/* Short spins first make the pager impatient, so that this one need not last long. It names a paged
 * block, or `overlap` could move around it without a pause. */
static void persistent_kernel(void) {
    lower_flag();
    for (int i = 0; i < 3; i++) {
        spin_again();
        sweep_and_raise_flag();
    }
    spin_again();
    crowd_sweep(&crowd, 200, own);
    marked_sweep();
    sweep_and_raise_flag();
}

static void ask_about_blocks(void) {
    for (size_t i = 0; !block && i < crowd.count; i++) {
        unsigned alone = 0, among = 0;
        CUpointer_attribute asked = CU_POINTER_ATTRIBUTE_MAPPED;
        CHECK(cuPointerGetAttribute(&alone, asked, crowd.blocks[i]));
        CHECK(cuPointerGetAttributes(1, &asked, (void *[]){&among}, crowd.blocks[i]));
        EXPECT(alone && among);
    }
    unsigned long long rights = READ_WRITE;
    if (block)
        CHECK(cuMemGetAccess(&rights, (CUmemLocation[]){on_device(0)}, block));
    EXPECT_EQUAL(rights, READ_WRITE);
}

static void *sweep_or_ask(void *index) {
    static _Atomic bool has_swept;
    start_gpu(0);
    if (index) {
        for (int i = 0; i < 10; i++) {
            crowd_sweep(&crowd, 1, own);
            if (block && i % 3 == 0)
                gpu_add(block, SAMPLE, 1, own);
        }
        has_swept = true;
    }
    do
        ask_about_blocks();
    while (!has_swept);
    return NULL;
}

/* These pass no gate. */
static void pointer_queries(void) {
    gather_and_sweep();
    on_threads(2, sweep_or_ask);
}

static void access_queries(void) {
    block = mapped_block(GRANULE);
    pointer_queries();
}

static void *sweep_beside(void *unused) {
    start_gpu(0);
    crowd_sweep(&crowd, 2, own);
    return unused;
}

static void capture(void) {
    block = filled(device_block(GRANULE));
    gather_and_sweep();
    CHECK(cuStreamBeginCapture_v2(held, CU_STREAM_CAPTURE_MODE_GLOBAL));
    gpu_add(block, GRANULE, 1, held);
    on_threads(1, sweep_beside);
    CUgraphExec exec = end_capture(held);
    crowd_sweep(&crowd, 1, own);
    CHECK(cuGraphLaunch(exec, held));
    crowd_sweep(&crowd, 1, own);
    EXPECT(gpu_holds(block, GRANULE, 10));
}

/* Plain blocks end with the context, while moves may be under way. The other two kinds last. */
static void reset(void) {
    CUdeviceptr pooled = filled(pool_block(GRANULE, NULL));
    for (int round = 0; round < 3; round++) {
        if (round == 2)
            block = filled(mapped_block(GRANULE));
        gather_and_sweep();
        CHECK(cuDevicePrimaryCtxReset_v2(0));
        forget_kernels();
        start_gpu(0);
        own = new_stream(CU_STREAM_NON_BLOCKING);
    }
    gather_and_sweep();
    EXPECT(gpu_holds(pooled, GRANULE, 9) && gpu_holds(block, GRANULE, 9));
    CHECK(cuMemFree_v2(pooled));
    free_mapped_block(block, GRANULE);
}

static void use_from_peer(void) {
    CUcontext first = current_context();
    printf("%#llx\n", block);
    for (int round = 0; round < 2; round++) {
        start_gpu(1);
        gpu_add(block, GRANULE, 1, NULL);
        CHECK(cuCtxSetCurrent(first));
        crowd_sweep(&crowd, 2, own);
    }
    start_gpu(1);
    EXPECT(gpu_holds(block, GRANULE, 11));
    CHECK(cuCtxSetCurrent(first));
}

static void peer_access(void) {
    CUcontext first = current_context();
    block = filled(device_block(GRANULE));
    start_gpu(1);
    CHECK(cuCtxEnablePeerAccess(first, 0));
    CHECK(cuCtxSetCurrent(first));
    gather_and_sweep();
    use_from_peer();
}

static void peer_pool(void) {
    CUmemoryPool pool;
    block = filled(pool_block(GRANULE, NULL));
    CHECK(cuDeviceGetDefaultMemPool(&pool, 0));
    CHECK(cuMemPoolSetAccess(pool, &(CUmemAccessDesc){on_device(1), READ_WRITE}, 1));
    gather_and_sweep();
    use_from_peer();
}

static void peer_mapping(void) {
    block = filled(mapped_block(GRANULE));
    grant(block, GRANULE, 1, READ_WRITE);
    gather_and_sweep();
    use_from_peer();
}

static void exported(void) {
    enum { DMA_BUF = 1 };
    int descriptor;
    block = filled(device_block(GRANULE));
    CHECK(cuMemGetHandleForAddressRange(&descriptor, block, GRANULE, DMA_BUF, 0));
    printf("%#llx\n", block);
    gather_and_sweep();
}

static void mapped_twice(void) {
    Handle handle = new_handle(GRANULE);
    CUdeviceptr second = reserve(GRANULE);
    map_at(block = reserve(GRANULE), GRANULE, handle);
    map_at(second, GRANULE, handle);
    printf("%#llx\n", block);
    gather_and_sweep();
    filled(block);
    EXPECT(gpu_holds(second, GRANULE, 9));
}

/* Another GPU's graph is copying into the block when paging begins. */
static void other_devices_graph(void) {
    CUcontext first = current_context();
    block = filled(device_block(GRANULE));
    start_gpu(1);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr source = device_block(GRANULE);
    CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    for (uint32_t i = 0; i <= 40; i++) {
        gpu_fill(source, GRANULE, i, stream);
        CHECK(cuMemcpyAsync(block, source, GRANULE, stream));
    }
    CHECK(cuGraphLaunch(end_capture(stream), stream));
    CHECK(cuCtxSetCurrent(first));
    gather_and_sweep();
    CHECK(cuStreamSynchronize(stream));
    EXPECT(gpu_holds(block, GRANULE, 40));
}

/* More copies than the shim takes names from. Only the last is to `target`. */
static void copy_in_long_batch(CUdeviceptr target, CUdeviceptr source, CUstream stream) {
    enum { COPIES = 400 };
    CUdeviceptr to[COPIES], from[COPIES];
    size_t sizes[COPIES];
    for (size_t i = 0; i < COPIES; i++) {
        to[i] = i + 1 < COPIES ? source + MIB + i * SAMPLE / 4 : target;
        from[i] = source;
        sizes[i] = SAMPLE / 4;
    }
    CHECK(cuMemcpyBatchAsync_v2(
        to, from, sizes, COPIES,
        &(CUmemcpyAttributes){.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM}, &(size_t){0}, 1,
        stream));
}

/* A latch holds another GPU's batch back while the block's own GPU would like to page. */
static void other_devices_batch(void) {
    CUcontext first = current_context();
    block = filled(device_block(GRANULE));
    start_gpu(1);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr source = device_block(GRANULE);
    gpu_fill(source, GRANULE, 40, stream);
    uint32_t *latch = close_latch(stream);
    copy_in_long_batch(block, source, stream);
    CHECK(cuCtxSetCurrent(first));
    gather_and_sweep();
    open_latch(latch);
    CHECK(cuStreamSynchronize(stream));
    EXPECT(gpu_holds(block, SAMPLE / 4, 40));
}

/* A copy into pageable memory has ended when its call returns. */
static void batch_into_heap(void) {
    uint32_t *words = calloc(1, 4 * MIB);
    copy_in_long_batch((uintptr_t)words, filled(device_block(GRANULE)), own);
    EXPECT_EQUAL(words[0], 9);
    puts(memory_kind((uintptr_t)words));
    free(words);
}

int main(int argc, char **argv) {
    static const struct scenario scenarios[] = {SCENARIO(spin),
                                                SCENARIO(wait_for_value),
                                                SCENARIO(spin_with_blocked_copy),
                                                SCENARIO(spin_from_the_start),
                                                SCENARIO(spin_beside_paging),
                                                SCENARIO(late_copies),
                                                SCENARIO(second_context),
                                                SCENARIO(persistent_kernel),
                                                SCENARIO(pointer_queries),
                                                SCENARIO(access_queries),
                                                SCENARIO(capture),
                                                SCENARIO(reset),
                                                SCENARIO(peer_access),
                                                SCENARIO(peer_pool),
                                                SCENARIO(peer_mapping),
                                                SCENARIO(exported),
                                                SCENARIO(mapped_twice),
                                                SCENARIO(other_devices_graph),
                                                SCENARIO(other_devices_batch),
                                                SCENARIO(batch_into_heap),
                                                {0}};
    start_gpu(0);
    own = new_stream(CU_STREAM_NON_BLOCKING);
    held = new_stream(CU_STREAM_NON_BLOCKING);
    int status = run_scenario(scenarios, argc, argv);
    crowd_check_and_free(&crowd);
    empty_cache();
    return status;
}
