/* device_captures SCENARIO: allocations and frees in and beside a graph capture. */
#include "tests/programs/cuda/device_kit.h"

enum { SIZE = 4 << 20 };

static CUstream stream;
static CUdeviceptr result;

static void begin(CUstreamCaptureMode mode) {
    CHECK(cuStreamBeginCapture_v2(stream, mode));
}

static void replay_twice(uint32_t expected) {
    CUgraphExec exec = end_capture(stream);
    CHECK(cuGraphLaunch(exec, stream));
    CHECK(cuGraphLaunch(exec, stream));
    EXPECT(gpu_holds(result, SIZE, expected));
    CHECK(cuGraphExecDestroy(exec));
}

/* The shim routes, and a free waits, as before the capture. */
static void expect_back_to_normal(void) {
    CUdeviceptr block = device_block(SIZE);
    puts(memory_kind(block));
    CHECK(LAUNCH("slow_add", stream, &block, &(uint64_t){1}, &(uint32_t){1}, &(uint32_t){30}));
    CHECK(cuMemFree_v2(block));
    CHECK(cuStreamQuery(stream));
}

static void graph_owned(void) {
    begin(CU_STREAM_CAPTURE_MODE_GLOBAL);
    CUdeviceptr block = pool_block(SIZE, stream);
    gpu_fill(block, SIZE, 8, stream);
    CHECK(LAUNCH("copy", stream, &result, &block, &(uint64_t){WORDS(SIZE)}));
    CHECK(cuMemFreeAsync(block, stream));
    replay_twice(8);
    expect_back_to_normal();
}

static void per_thread_stream(void) {
    CUdeviceptr block;
    CUgraph graph;
    CHECK(cuStreamBeginCapture_v2_ptsz(NULL, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(cuMemAllocAsync_ptsz(&block, SIZE, NULL));
    CHECK(cuMemFreeAsync_ptsz(block, NULL));
    CHECK(cuStreamEndCapture(CU_STREAM_PER_THREAD, &graph));
    expect_back_to_normal();
}

static void relaxed(void) {
    begin(CU_STREAM_CAPTURE_MODE_RELAXED);
    CUdeviceptr block = device_block(SIZE);
    puts(memory_kind(block));
    gpu_add(result, SIZE, 1, stream);
    replay_twice(2);
    CHECK(cuMemFree_v2(block));
    expect_back_to_normal();
}

static void forbidden_calls(void) {
    CUdeviceptr block, earlier = pool_block(SIZE, stream);
    CUgraph graph;
    begin(CU_STREAM_CAPTURE_MODE_GLOBAL);
    EXPECT_EQUAL(cuMemFreeAsync(earlier, stream), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQUAL(cuMemAlloc_v2(&block, SIZE), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    EXPECT_EQUAL(cuStreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    CHECK(cuMemFreeAsync(earlier, stream));
    expect_back_to_normal();
}

static void *work_beside(void *unused) {
    start_gpu(0);
    CUstream own = new_stream(CU_STREAM_NON_BLOCKING);
    CUdeviceptr block = device_block(SIZE);
    puts(memory_kind(block));
    CHECK(LAUNCH("slow_add", own, &block, &(uint64_t){WORDS(SIZE)}, &(uint32_t){1},
                 &(uint32_t){100}));
    CHECK(cuMemFree_v2(block));
    CHECK(cuStreamQuery(own));
    block = pool_block(SIZE, own);
    puts(memory_kind(block));
    CHECK(cuMemFreeAsync(block, own));
    return unused;
}

static void other_thread(void) {
    begin(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    gpu_add(result, SIZE, 1, stream);
    on_threads(1, work_beside);
    replay_twice(2);
}

static void *end_from_wrong_thread(void *unused) {
    CUgraph graph;
    start_gpu(0);
    EXPECT_EQUAL(cuStreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
    return work_beside(unused);
}

static void failed_begin_and_end(void) {
    begin(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    EXPECT_EQUAL(cuStreamBeginCapture_v2(stream, 0), CUDA_ERROR_ILLEGAL_STATE);
    EXPECT_EQUAL(cuStreamBeginCapture_v2(NULL, 0), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    gpu_add(result, SIZE, 1, stream);
    on_threads(1, end_from_wrong_thread);
    replay_twice(2);
    expect_back_to_normal();
}

static void abandoned(void) {
    begin(CU_STREAM_CAPTURE_MODE_GLOBAL);
    CHECK(cuStreamDestroy_v2(stream));
    stream = new_stream(0);
    expect_back_to_normal();
    begin(CU_STREAM_CAPTURE_MODE_GLOBAL);
    CHECK(cuDevicePrimaryCtxReset_v2(0));
    forget_kernels();
    start_gpu(0);
    stream = new_stream(0);
    expect_back_to_normal();
}

static void *capture_or_free(void *index) {
    start_gpu(0);
    for (int round = 0; round < 200; round++) {
        if (index) {
            CHECK(cuMemFree_v2(device_block((size_t)(2 + round % 5) * MIB)));
            continue;
        }
        begin(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
        gpu_add(result, SIZE, 1, stream);
        CHECK(cuGraphExecDestroy(end_capture(stream)));
    }
    return NULL;
}

static void racing_frees(void) {
    on_threads(3, capture_or_free);
}

int main(int argc, char **argv) {
    static const struct scenario scenarios[] = {
        SCENARIO(graph_owned),  SCENARIO(per_thread_stream),    SCENARIO(relaxed),
        SCENARIO(other_thread), SCENARIO(failed_begin_and_end), SCENARIO(forbidden_calls),
        SCENARIO(abandoned),    SCENARIO(racing_frees),         {0}};
    start_gpu(0);
    stream = new_stream(CU_STREAM_NON_BLOCKING);
    result = device_block(SIZE);
    gpu_fill(result, SIZE, 0, NULL);
    CHECK(cuCtxSynchronize());
    return run_scenario(scenarios, argc, argv);
}
