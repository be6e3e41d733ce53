/* device_frees SCENARIO: what a free, a reset and a pitched block owe to the program. */
#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/cuda/device_kit.h"

enum { SIZE = 4 << 20 };

static CUdeviceptr block;
static CUcontext owner;

static CUstream start_slow_work(void) {
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    owner = current_context();
    block = device_block(SIZE);
    CHECK(LAUNCH("slow_add", stream, &block, &(uint64_t){WORDS(SIZE)}, &(uint32_t){1},
                 &(uint32_t){100}));
    return stream;
}

/* The next owner of the address must not see the old kernel's writes. */
static void expect_finished(CUstream stream) {
    CHECK(cuCtxSetCurrent(owner));
    CHECK(cuStreamQuery(stream));
    CUdeviceptr next = device_block(SIZE);
    gpu_fill(next, SIZE, 5, NULL);
    EXPECT(gpu_holds(next, SIZE, 5));
    puts(memory_kind(next));
    CHECK(cuMemFree_v2(next));
}

static void waits(void) {
    CUstream stream = start_slow_work();
    CHECK(cuMemFree_v2(block));
    expect_finished(stream);
}

static void *free_without_context(void *unused) {
    CHECK(cuMemFree_v2(block));
    EXPECT(!current_context());
    return unused;
}

static void other_thread(void) {
    CUstream stream = start_slow_work();
    on_threads(1, free_without_context);
    expect_finished(stream);
}

/* It waits for the owner, and not for the GPU that is current. */
static void other_device(void) {
    CUstream stream = start_slow_work();
    CUcontext other = start_gpu(1);
    uint32_t *latch = close_latch(NULL);
    CHECK(cuMemFree_v2(block));
    EXPECT(current_context() == other);
    open_latch(latch);
    expect_finished(stream);
}

static void by_pointer_type(void) {
    CUstream stream = start_slow_work();
    CHECK(strcmp(memory_kind(block), "host") ? cuMemFree_v2(block) : cuMemFreeHost((void *)block));
    expect_finished(stream);
}

static void bad_frees(void) {
    CUstream stream = new_stream(0);
    block = device_block(SIZE);
    gpu_fill(block, SIZE, 3, NULL);
    EXPECT_EQUAL(cuMemFree_v2(block + 512), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQUAL(cuMemFree_v2(block + SIZE - 1), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQUAL(cuMemFreeAsync(block + 512, stream), CUDA_ERROR_INVALID_VALUE);
    EXPECT(gpu_holds(block, SIZE, 3));
    CHECK(cuMemFree_v2(block));
    EXPECT_EQUAL(cuMemFree_v2(block), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQUAL(cuMemFreeAsync(block, stream), CUDA_ERROR_INVALID_VALUE);
    EXPECT(device_block(SIZE) != device_block(SIZE));
}

static void bad_stream(void) {
    block = pool_block(SIZE, NULL);
    EXPECT_EQUAL(cuMemFreeAsync(block, (CUstream)&block), CUDA_ERROR_INVALID_HANDLE);
    gpu_fill(block, SIZE, 3, NULL);
    EXPECT(gpu_holds(block, SIZE, 3));
    CHECK(cuMemFreeAsync(block, NULL));
}

/* The simulated driver changes errno in every call, so only the shim can pass this. */
static void keeps_errno(void) {
    errno = EDOM;
    CHECK(cuMemFree_v2(device_block(SIZE)));
    EXPECT_EQUAL(errno, EDOM);
}

static void reports_failed_kernel(void) {
    static uint32_t global;
    block = device_block(SIZE);
    gpu_fill(ADDRESS(&global), sizeof global, 0, NULL);
    EXPECT_EQUAL(cuMemFree_v2(block), CUDA_ERROR_ILLEGAL_ADDRESS);
    EXPECT_EQUAL(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
}

__attribute__((destructor)) static void free_late(void) {
    if (getenv("FREE_LATE"))
        printf("%d\n", cuMemFree_v2(block));
}

static void after_shutdown(void) {
    block = device_block(SIZE);
    setenv("FREE_LATE", "1", 1);
}

static void pitched(void) {
    enum { WIDTH = 3000, ROWS = 1500, SAMPLE = 20 };
    uint32_t in[SAMPLE][WORDS(WIDTH)], out[SAMPLE][WORDS(WIDTH)];
    size_t pitch;
    CHECK(cuMemAllocPitch_v2(&block, &pitch, WIDTH, ROWS, 8));
    EXPECT(pitch >= WIDTH && pitch % 512 == 0 && block % 512 == 0);
    CHECK(cuMemsetD2D32_v2(block, pitch, 0, WORDS(WIDTH), ROWS));
    host_fill(in, sizeof in, 9);
    CHECK(cuMemcpy2D_v2(&(CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_HOST,
                                         .srcHost = in,
                                         .srcPitch = WIDTH,
                                         .dstY = ROWS - SAMPLE,
                                         .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                         .dstDevice = block,
                                         .dstPitch = pitch,
                                         .WidthInBytes = WIDTH,
                                         .Height = SAMPLE}));
    gpu_add(block, pitch * ROWS, 2, NULL);
    CHECK(cuMemcpy2DAsync_v2(&(CUDA_MEMCPY2D){.srcY = ROWS - SAMPLE,
                                              .srcMemoryType = CU_MEMORYTYPE_DEVICE,
                                              .srcDevice = block,
                                              .srcPitch = pitch,
                                              .dstMemoryType = CU_MEMORYTYPE_HOST,
                                              .dstHost = out,
                                              .dstPitch = WIDTH,
                                              .WidthInBytes = WIDTH,
                                              .Height = SAMPLE},
                             NULL));
    CHECK(cuCtxSynchronize());
    EXPECT(host_holds(out, sizeof out, 11));
    puts(memory_kind(block));
    CHECK(cuMemFree_v2(block));
}

/* One block is live and one is freed when the context ends. Addresses come back afterwards. */
static void outlive(CUcontext (*begin)(void), void (*end)(CUcontext)) {
    for (uint32_t round = 0; round < 4; round++) {
        CUcontext context = begin();
        EXPECT(!block || cuMemFree_v2(block) == CUDA_ERROR_INVALID_VALUE);
        CUdeviceptr freed = device_block(SIZE);
        block = device_block(SIZE);
        CHECK(cuMemFree_v2(freed));
        gpu_fill(block, SIZE, round, NULL);
        EXPECT(gpu_holds(block, SIZE, round));
        if (round == 3)
            puts(memory_kind(block));
        end(context);
        forget_kernels();
    }
}

static CUcontext retain(void) {
    return start_gpu(1);
}

static CUcontext create(void) {
    CUcontext context;
    CHECK(cuCtxCreate_v2(&context, 0, 1));
    return context;
}

static void end_by_reset(CUcontext context) {
    EXPECT(context);
    CHECK(cuDevicePrimaryCtxReset(1));
}

static void end_by_release(CUcontext context) {
    EXPECT(context);
    CHECK(cuDevicePrimaryCtxRelease_v2(1));
}

static void end_by_destroy(CUcontext context) {
    CHECK(cuCtxDestroy_v2(context));
}

static void reset(void) {
    outlive(retain, end_by_reset);
}

static void last_release(void) {
    outlive(retain, end_by_release);
}

static void destroy(void) {
    outlive(create, end_by_destroy);
}

static void others_survive(void) {
    block = device_block(SIZE);
    gpu_fill(block, SIZE, 4, NULL);
    CUcontext context = start_gpu(0);
    CHECK(cuDevicePrimaryCtxRelease_v2(0));
    end_by_reset(retain());
    CHECK(cuCtxCreate_v2(&owner, 0, 0));
    end_by_destroy(owner);
    CHECK(cuCtxSetCurrent(context));
    EXPECT(gpu_holds(block, SIZE, 4));
    CHECK(cuMemFree_v2(block));
}

static void forks(void) {
    CUdeviceptr second = device_block(SIZE);
    block = device_block(SIZE);
    CHECK(cuMemFree_v2(device_block(SIZE)));
    gpu_fill(second, SIZE, 1, NULL);
    gpu_fill(block, SIZE, 2, NULL);
    int status;
    if (fork() == 0)
        exit(0);
    EXPECT(wait(&status) > 0 && status == 0);
    EXPECT(gpu_holds(second, SIZE, 1) && gpu_holds(block, SIZE, 2));
}

/* Each thread holds one block of up to 2 * SIZE at a time, so four never pass 8 * SIZE. */
static void *churn(void *index) {
    unsigned seed = (unsigned)(uintptr_t)index;
    start_gpu(0);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    for (uint32_t round = 0; round < 60; round++) {
        uint32_t pattern = (uint32_t)rand_r(&seed);
        size_t size = (1 + pattern % 4) * (SIZE / 2);
        CUdeviceptr own = round % 2 ? device_block(size) : pool_block(size, stream);
        gpu_fill(own, 4096, pattern, stream);
        EXPECT(gpu_holds(own, 4096, pattern));
        gpu_add(own, 4096, 1, stream);
        CHECK(round % 2 ? cuMemFree_v2(own) : cuMemFreeAsync(own, stream));
    }
    return NULL;
}

static void four_threads(void) {
    on_threads(4, churn);
}

int main(int argc, char **argv) {
    static const struct scenario scenarios[] = {SCENARIO(waits),
                                                SCENARIO(other_thread),
                                                SCENARIO(other_device),
                                                SCENARIO(bad_frees),
                                                SCENARIO(bad_stream),
                                                SCENARIO(keeps_errno),
                                                SCENARIO(after_shutdown),
                                                SCENARIO(reports_failed_kernel),
                                                SCENARIO(pitched),
                                                SCENARIO(reset),
                                                SCENARIO(last_release),
                                                SCENARIO(destroy),
                                                SCENARIO(others_survive),
                                                SCENARIO(four_threads),
                                                SCENARIO(by_pointer_type),
                                                SCENARIO(forks),
                                                {0}};
    start_gpu(0);
    return run_scenario(scenarios, argc, argv);
}
