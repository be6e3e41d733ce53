/* paging_pool SCENARIO: the pool behind paged stream-ordered blocks. A latch holds a stream up, so
 * a call that waits for it hangs, and bytes that are reused too early get the late writes. */
#include "tests/programs/cuda/paging_kit.h"

enum { SIZE = 4 << 20, ATTEMPTS = 2000 };

static CUdeviceptr freed;
static uint32_t *latch;

static CUstream lone_stream(void) {
    return new_stream(CU_STREAM_NON_BLOCKING);
}

static CUmemoryPool default_pool(void) {
    CUmemoryPool pool;
    CHECK(cuDeviceGetDefaultMemPool(&pool, 0));
    return pool;
}

static size_t used_on_card(void) {
    size_t unused, total;
    CHECK(cuMemGetInfo_v2(&unused, &total));
    return total - unused;
}

static void mark_log(void) {
    unsigned long long id;
    CHECK(cuCtxGetId(current_context(), &id));
}

static void take_and_free(size_t size, CUstream stream) {
    freed = pool_block(size, stream);
    CHECK(cuMemFreeAsync(freed, stream));
}

static void free_behind_latch(CUstream stream) {
    freed = pool_block(SIZE, stream);
    latch = write_and_free_late(freed, SIZE, stream);
}

static uint32_t next_random(uint32_t *state) {
    return (*state = *state * 1664525 + 1013904223) >> 8;
}

/* A thousand blocks, more at once than the cache would keep. Gives a hash of their addresses. */
static uint64_t step(CUstream stream) {
    enum { SLOTS = 300 };
    CUdeviceptr slots[SLOTS] = {0};
    uint64_t hash = 0;
    uint32_t random = 1;
    for (int i = 0; i < 1000; i++) {
        CUdeviceptr *slot = &slots[next_random(&random) % SLOTS];
        CHECK(cuMemFreeAsync(*slot, stream));
        *slot = pool_block(4096 + next_random(&random) % (i % 50 ? 100000 : 9 * MIB), stream);
        hash = hash * 1099511628211 + *slot;
    }
    for (size_t i = 0; i < SLOTS; i++)
        CHECK(cuMemFreeAsync(slots[i], stream));
    CHECK(cuStreamSynchronize(stream));
    return hash;
}

static void loop_on(CUstream stream) {
    for (int i = 0; i < 3; i++)
        step(stream);
    mark_log();
    uint64_t addresses = step(stream);
    EXPECT(step(stream) == addresses);
    mark_log();
}

static void warm_loop(void) {
    loop_on(lone_stream());
}

static void warm_legacy_loop(void) {
    loop_on(NULL);
}

static void warm_per_thread_loop(void) {
    loop_on(CU_STREAM_PER_THREAD);
}

static void splits_and_joins(void) {
    CUstream stream = lone_stream();
    CUdeviceptr parts[4];
    take_and_free(16 * MIB, stream);
    for (size_t i = 0; i < 4; i++)
        EXPECT((parts[i] = pool_block(SIZE, stream)) == freed + i * SIZE);
    for (size_t i = 0; i < 4; i++)
        CHECK(cuMemFreeAsync(parts[i * 3 % 4], stream));
    EXPECT(pool_block(16 * MIB, stream) == freed);
}

static void best_fit(void) {
    take_and_free(32 * MIB, NULL);
    CUdeviceptr wide = pool_block(3 * (size_t)SIZE, NULL);
    pool_block(SIZE, NULL);
    CUdeviceptr narrow = pool_block(SIZE, NULL);
    pool_block(SIZE, NULL);
    CHECK(cuMemFreeAsync(wide, NULL));
    CHECK(cuMemFreeAsync(narrow, NULL));
    EXPECT(pool_block(SIZE, NULL) == narrow);
}

static void small_blocks_lie_apart(void) {
    take_and_free(16 * MIB, NULL);
    CUdeviceptr small = pool_block(5000, NULL);
    EXPECT(pool_block(16 * MIB, NULL) == freed);
    EXPECT(pool_block(5000, NULL) == small + 5120);
}

static void expect_unknown(CUdeviceptr address) {
    EXPECT_EQUAL(cuMemGetAddressRange_v2(NULL, NULL, address), CUDA_ERROR_NOT_FOUND);
    EXPECT(!strcmp(memory_kind(address), "unknown"));
    EXPECT_EQUAL(cuMemFreeAsync(address, NULL), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQUAL(cuMemFree_v2(address), CUDA_ERROR_INVALID_VALUE);
}

static void neighbours(void) {
    enum { ODD = 70001 };
    CUdeviceptr first = pool_block(ODD, NULL), second = pool_block(ODD, NULL), base;
    size_t size;
    gpu_fill(second, ODD - 1, 3, NULL);
    CHECK(cuMemGetAddressRange_v2(&base, &size, second + ODD - 1));
    EXPECT(base == second && size == ODD);
    EXPECT_EQUAL(cuMemFreeAsync(first + 512, NULL), CUDA_ERROR_INVALID_VALUE);
    CHECK(cuMemFreeAsync(first, NULL));
    CHECK(cuCtxSynchronize());
    expect_unknown(first);
    expect_unknown(second + ODD);
    expect_unknown(second + 2 * (size_t)ODD);
    EXPECT(gpu_holds(second, ODD - 1, 3));
}

/* Prints what the pager should have been told. */
static void notices(void) {
    CUdeviceptr first = pool_block(5000, NULL), second = pool_block(SIZE, NULL);
    CHECK(cuMemFreeAsync(first, NULL));
    EXPECT_EQUAL(cuMemFreeAsync(first, NULL), CUDA_ERROR_INVALID_VALUE);
    CHECK(cuMemFree_v2(second));
    fprintf(stderr, "tensor %llx %x\ntensor %llx %x\nfreed %llx\nfreed %llx\n", first, 5000, second,
            SIZE, first, second);
}

/* The second block is never used, so nothing makes the program wait before its plain free. */
static void plain_free_of_queued_bytes(void) {
    CUstream stream = lone_stream();
    free_behind_latch(stream);
    CHECK(cuMemFree_v2(pool_block(SIZE, stream)));
    CUstream other = lone_stream();
    expect_no_late_writes(pool_block(SIZE, other), SIZE, other, latch);
}

static void *free_on_own_stream(void *unused) {
    start_gpu(0);
    free_behind_latch(CU_STREAM_PER_THREAD);
    return unused;
}

static void *allocate_on_own_stream(void *unused) {
    start_gpu(0);
    EXPECT(pool_block(SIZE, CU_STREAM_PER_THREAD) != freed);
    return unused;
}

static void successor_of_a_thread(void) {
    on_threads(1, free_on_own_stream);
    on_threads(1, allocate_on_own_stream);
    open_latch(latch);
}

static void legacy_free_orders_blocking_streams(void) {
    CUstream first = new_stream(0), second = new_stream(0);
    CUdeviceptr block = pool_block(SIZE, NULL);
    CHECK(LAUNCH("slow_add", first, &block, &(uint64_t){WORDS(SIZE)}, &(uint32_t){1},
                 &(uint32_t){100}));
    CHECK(cuMemFreeAsync(block, NULL));
    block = pool_block(SIZE, NULL);
    gpu_fill(block, SIZE, 2, second);
    EXPECT(gpu_holds(block, SIZE, 2));
}

/* As FORM says. Nothing else tells the shim of a blocking stream. */
static void write_on_own_stream(CUdeviceptr block, uint32_t value) {
    const char *form = getenv("FORM") ?: "";
    void *arguments[] = {&block, &(uint64_t){WORDS(SAMPLE)}, &value};
    if (!strcmp(form, "launch"))
        CHECK(cuLaunchKernel_ptsz(kernel("fill"), 1, 1, 1, BLOCK, 1, 1, 0, NULL, arguments, NULL));
    else if (!strcmp(form, "handle"))
        gpu_fill(block, SAMPLE, value, CU_STREAM_PER_THREAD);
    else if (!strcmp(form, "blocking"))
        CHECK(cuMemsetD32_v2_ptds(block, value, 1));
    else if (!strcmp(form, "memset"))
        CHECK(cuMemsetD32Async(block, value, 1, CU_STREAM_PER_THREAD));
    else
        CHECK(cuMemsetD32Async_ptsz(block, value, 1, lone_stream()));
}

static void legacy_free_after_own_stream(void) {
    CUdeviceptr block = pool_block(SIZE, NULL);
    write_on_own_stream(block, 1);
    mark_log();
    CHECK(cuMemFreeAsync(block, NULL));
    mark_log();
}

/* Anything new on the legacy stream would put the second kernel behind the first. */
static void no_new_dependency(void) {
    CUstream first = new_stream(0), second = new_stream(0);
    take_and_free(SIZE, NULL);
    latch = close_latch(first);
    pool_block(2 * (size_t)SIZE, lone_stream());
    CHECK(LAUNCH("set_flag", second, &latch, &(uint32_t){1}));
    CHECK(cuCtxSynchronize());
}

static void beside_a_capture(void) {
    CUstream captured = lone_stream(), other = lone_stream();
    take_and_free(SIZE, captured);
    take_and_free(SIZE, NULL);
    CHECK(cuStreamBeginCapture_v2(captured, CU_STREAM_CAPTURE_MODE_RELAXED));
    take_and_free(2 * (size_t)SIZE, other);
    CHECK(cuMemPoolTrimTo(default_pool(), 0));
    CHECK(cuStreamDestroy_v2(other));
    CHECK(cuGraphExecDestroy(end_capture(captured)));
}

/* The limits leave room for one such block, so each must get the bytes of the one before. */
enum { LARGE = 10 << 20 };

static void use_large(CUstream stream) {
    CUdeviceptr block = pool_block(LARGE, stream);
    gpu_fill(block, SAMPLE, 1, stream);
    CHECK(cuMemFreeAsync(block, stream));
}

static void *use_large_on_own_stream(void *unused) {
    start_gpu(0);
    use_large(CU_STREAM_PER_THREAD);
    return unused;
}

static void from_stream_to_stream(void) {
    CUstream destroyed = lone_stream();
    CUcontext context;
    use_large(lone_stream());
    use_large(NULL);
    use_large(destroyed);
    CHECK(cuStreamDestroy_v2(destroyed));
    on_threads(1, use_large_on_own_stream);
    CHECK(cuCtxCreate_v2(&context, 0, 0));
    take_and_free(LARGE, NULL);
    CHECK(cuCtxDestroy_v2(context));
    use_large(lone_stream());
    CHECK(cuMemFree_v2(device_block(LARGE)));
    use_large(NULL);
    EXPECT_EQUAL(cuMemAllocAsync(&freed, 2 * (size_t)LARGE, NULL), CUDA_ERROR_OUT_OF_MEMORY);
    empty_cache();
}

/* Its handle is of no use afterwards, and the context as a whole does not come to rest. */
static void destroyed_stream(void) {
    CUstream destroyed = lone_stream(), other = lone_stream();
    latch = close_latch(lone_stream());
    take_and_free(LARGE, destroyed);
    CHECK(cuStreamDestroy_v2(destroyed));
    EXPECT(pool_block(LARGE, other) == freed);
    open_latch(latch);
}

/* Each block is filled on one stream, and checked and freed on the next. */
static void *pass_blocks_on(void *index) {
    enum { STREAMS = 3, ROUNDS = 60 };
    CUevent filled;
    CUdeviceptr totals;
    uint64_t expected[ROUNDS], *sums;
    uint32_t random = (uint32_t)(uintptr_t)index;
    start_gpu(0);
    CUstream streams[STREAMS] = {lone_stream(), lone_stream(), CU_STREAM_PER_THREAD};
    CHECK(cuEventCreate(&filled, 0));
    CHECK(cuMemHostAlloc((void **)&sums, sizeof expected, CU_MEMHOSTALLOC_PORTABLE));
    memset(sums, 0, sizeof expected);
    for (uint32_t round = 0; round < ROUNDS; round++) {
        CUstream from = streams[next_random(&random) % STREAMS];
        CUstream to = streams[next_random(&random) % STREAMS];
        uint64_t words = 1024 + next_random(&random) % (round % 8 ? 50000 : 900000);
        CUdeviceptr block = pool_block(4 * words, from);
        gpu_fill(block, 4 * words, round, from);
        CHECK(cuEventRecord(filled, from));
        CHECK(cuStreamWaitEvent(to, filled, 0));
        totals = ADDRESS(&sums[round]);
        CHECK(LAUNCH("sum", to, &totals, &block, &words));
        CHECK(cuMemFreeAsync(block, to));
        expected[round] = words * round + words * (words - 1) / 2;
    }
    CHECK(cuCtxSynchronize());
    EXPECT(!memcmp(sums, expected, sizeof expected));
    CHECK(cuMemFreeHost(sums));
    return NULL;
}

static void many_streams(void) {
    on_threads(3, pass_blocks_on);
    empty_cache();
}

/* Never more than 16 MiB are live. */
static void fits(void) {
    for (size_t size = 3 * MIB; size < 16 * MIB; size += 3 * MIB) {
        CUdeviceptr block = pool_block(size, NULL);
        gpu_fill(block, SAMPLE, 1, NULL);
        CHECK(cuMemFreeAsync(block, NULL));
        CHECK(cuCtxSynchronize());
    }
    CHECK(cuMemFree_v2(device_block(14 * MIB)));
    pool_block(15 * MIB, NULL);
    for (int i = 0; i < 4; i++)
        gpu_fill(pool_block(MIB / 4, NULL), SAMPLE, 1, NULL);
    CHECK(cuCtxSynchronize());
}

static void fills_the_limit(void) {
    for (int i = 0; i < 63; i++)
        gpu_fill(pool_block(16 * MIB + 512, NULL), SAMPLE, 1, NULL);
    CHECK(cuCtxSynchronize());
}

static void trim_to(size_t kept, size_t expected) {
    for (int i = 0; i < ATTEMPTS && (i == 0 || used_on_card() > expected); i++)
        CHECK(cuMemPoolTrimTo(default_pool(), kept));
    EXPECT_EQUAL(used_on_card(), expected);
}

static void trims(void) {
    CUdeviceptr blocks[4];
    for (size_t i = 0; i < 4; i++)
        blocks[i] = pool_block(SIZE, NULL);
    gpu_fill(blocks[0], SIZE, 5, NULL);
    for (size_t i = 1; i < 4; i++)
        CHECK(cuMemFreeAsync(blocks[i], NULL));
    trim_to(2 * (size_t)SIZE + 1, 3 * (size_t)SIZE);
    trim_to(0, SIZE);
    EXPECT(gpu_holds(blocks[0], SIZE, 5));
    free_behind_latch(lone_stream());
    CHECK(cuMemPoolTrimTo(default_pool(), 0));
    EXPECT_EQUAL(used_on_card(), 2 * (size_t)SIZE);
    open_latch(latch);
    CHECK(cuCtxSynchronize());
    trim_to(0, SIZE);
}

static void synchronise_down_to(size_t expected) {
    for (int i = 0; i < ATTEMPTS && used_on_card() > expected; i++)
        CHECK(cuCtxSynchronize());
    for (int i = 0; i < 100; i++)
        CHECK(cuStreamSynchronize(NULL));
    EXPECT_EQUAL(used_on_card(), expected);
}

static void set_threshold(uint64_t bytes) {
    CHECK(cuMemPoolSetAttribute(default_pool(), CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &bytes));
}

static void release_threshold(void) {
    set_threshold(UINT64_MAX);
    CUdeviceptr first = pool_block(SIZE, NULL);
    take_and_free(SIZE, NULL);
    CHECK(cuMemFreeAsync(first, NULL));
    synchronise_down_to(2 * (size_t)SIZE);
    set_threshold(SIZE);
    synchronise_down_to(SIZE);
    set_threshold(0);
    synchronise_down_to(0);
}

static void destroyed_pool(void) {
    CUmemoryPool pool = new_pool(CU_MEM_ALLOCATION_TYPE_PINNED, 0, on_device(0));
    CHECK(cuMemAllocFromPoolAsync(&freed, SIZE, pool, NULL));
    CHECK(cuMemFree_v2(freed));
    CHECK(cuMemPoolDestroy(pool));
    EXPECT_EQUAL(used_on_card(), 0);
}

static void many_live_pools(void) {
    CUmemoryPool pool;
    for (int i = 0; i < 1000; i++)
        pool = new_pool(CU_MEM_ALLOCATION_TYPE_PINNED, 0, on_device(0));
    CHECK(cuMemAllocFromPoolAsync(&freed, SIZE, pool, NULL));
}

/* With host_limit too small for an eviction. */
static void native_on_a_full_card(void) {
    CUarray array;
    take_and_free(48 * MIB, NULL);
    CHECK(cuArrayCreate_v2(&array, &(CUDA_ARRAY_DESCRIPTOR){4096, 2560, 3, 1}));
}

static void cpu_shares_a_page(void) {
    enum { SMALL = 5120 };
    CUdeviceptr kept = pool_block(SMALL, NULL);
    host_fill((void *)kept, SMALL, 0);
    for (uint32_t round = 0; round < 20; round++) {
        CUdeviceptr block = pool_block(SMALL, NULL);
        host_fill((void *)block, SMALL, round);
        gpu_add(block, SMALL, 7, NULL);
        gpu_add(kept, SMALL, 1, NULL);
        EXPECT(host_holds((void *)block, SMALL, round + 7));
        gpu_fill(block, SMALL, 99, NULL);
        CHECK(cuMemFreeAsync(block, NULL));
    }
    EXPECT(host_holds((void *)kept, SMALL, 20));
}

/* For a run in which driver calls fail. */
static void a_little_of_each(void) {
    CUstream first = new_stream(0), second = lone_stream();
    CUstream order[] = {first, NULL, second};
    for (uint32_t i = 0; i < 3; i++) {
        CUdeviceptr block = pool_block(GRANULE, order[i]);
        gpu_fill(block, SAMPLE, i, order[i]);
        EXPECT(gpu_holds(block, SAMPLE, i));
        CHECK(cuMemFreeAsync(block, order[i]));
    }
    CHECK(cuStreamDestroy_v2(second));
    empty_cache();
}

int main(int argc, char **argv) {
    static const struct scenario scenarios[] = {SCENARIO(warm_loop),
                                                SCENARIO(warm_legacy_loop),
                                                SCENARIO(warm_per_thread_loop),
                                                SCENARIO(splits_and_joins),
                                                SCENARIO(best_fit),
                                                SCENARIO(small_blocks_lie_apart),
                                                SCENARIO(neighbours),
                                                SCENARIO(notices),
                                                SCENARIO(plain_free_of_queued_bytes),
                                                SCENARIO(successor_of_a_thread),
                                                SCENARIO(legacy_free_orders_blocking_streams),
                                                SCENARIO(legacy_free_after_own_stream),
                                                SCENARIO(no_new_dependency),
                                                SCENARIO(beside_a_capture),
                                                SCENARIO(from_stream_to_stream),
                                                SCENARIO(destroyed_stream),
                                                SCENARIO(many_streams),
                                                SCENARIO(fits),
                                                SCENARIO(fills_the_limit),
                                                SCENARIO(trims),
                                                SCENARIO(release_threshold),
                                                SCENARIO(destroyed_pool),
                                                SCENARIO(many_live_pools),
                                                SCENARIO(native_on_a_full_card),
                                                SCENARIO(cpu_shares_a_page),
                                                SCENARIO(a_little_of_each),
                                                {0}};
    start_gpu(0);
    return run_scenario(scenarios, argc, argv);
}
