/* malloc and free when the driver must not be called, or not in the usual way. */
#include <dlfcn.h>

#include "tests/programs/heap/kit.h"

/* More than the cache of freed blocks may keep under host_limit = 64M. */
enum { BLOCKS = 8 };
static uint32_t *blocks[BLOCKS];

static void make_blocks(void) {
    for (uint32_t i = 0; i < BLOCKS; i++)
        blocks[i] = used_block(LARGE, i);
}

static void *replace_blocks(void *unused) {
    for (uint32_t i = 1; i < BLOCKS; i++) {
        free(blocks[i]);
        blocks[i] = NULL;
    }
    EXPECT((blocks[0] = realloc(blocks[0], 2 * LARGE)) && (blocks[1] = calloc(3, LARGE)));
    return unused;
}

static void check_replacements(void) {
    EXPECT(host_holds(blocks[0], LARGE, 0));
    expect_gpu_reaches(blocks[0], 2 * LARGE, 1);
    expect_gpu_reaches(blocks[1], 3 * LARGE, 2);
}

static void host_function(void *unused) {
    replace_blocks(unused);
}

static void stream_callback(CUstream stream, CUresult status, void *unused) {
    EXPECT(stream && status == CUDA_SUCCESS);
    replace_blocks(unused);
}

static void in_callback(bool is_host_function) {
    start_gpu(0);
    make_blocks();
    CUstream stream = new_stream(0);
    CHECK(is_host_function ? cuLaunchHostFunc(stream, host_function, NULL)
                           : cuStreamAddCallback(stream, stream_callback, NULL, 0));
    CHECK(cuStreamSynchronize(stream));
    check_replacements();
}

static void in_host_function(void) {
    in_callback(true);
}

static void in_stream_callback(void) {
    in_callback(false);
}

static void in_driver(void) {
    CUcontext context;
    start_gpu(0);
    make_blocks();
    CHECK(cuCtxCreate_v3(&context, NULL, 0, 0, 0));
    expect_gpu_reaches(blocks[0], LARGE, 1);
}

static void replay(CUstream stream, const uint32_t *target, uint32_t seed) {
    CUgraph graph;
    CUgraphExec executable;
    CHECK(cuStreamEndCapture(stream, &graph));
    CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    for (uint32_t round = 1; round <= 2; round++) {
        CHECK(cuGraphLaunch(executable, stream));
        CHECK(cuStreamSynchronize(stream));
        EXPECT(host_holds(target, LARGE, seed + round));
    }
}

static void during_capture(bool on_same_thread) {
    start_gpu(0);
    make_blocks();
    uint32_t *target = used_block(LARGE, 20);
    CUstream stream = new_stream(0);
    CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    if (on_same_thread)
        replace_blocks(NULL);
    else
        on_another_thread(replace_blocks, NULL);
    gpu_add(ADDRESS(target), LARGE, 1, stream);
    replay(stream, target, 20);
    check_replacements();
    free(target);
}

static void in_own_capture(void) {
    during_capture(true);
}

static void in_other_capture(void) {
    during_capture(false);
}

static void first_block_in_capture(void) {
    start_gpu(0);
    kernel("add_each");
    CUstream stream = new_stream(0);
    CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    uint32_t *target = malloc(LARGE);
    EXPECT(target);
    host_fill(target, LARGE, 20);
    gpu_add(ADDRESS(target), LARGE, 1, stream);
    replay(stream, target, 20);
    CHECK(cuDevicePrimaryCtxReset_v2(0));
    forget_kernels();
    EXPECT(host_holds(target, LARGE, 22));
    start_gpu(0);
    expect_gpu_reaches(target, LARGE, 1);
    free(target);
}

/* The kernel ends only when this thread goes on, so a wait for it would never end. */
static void beside_endless_kernel(void) {
    start_gpu(0);
    make_blocks();
    volatile uint32_t *flag;
    CHECK(cuMemHostAlloc((void **)&flag, sizeof *flag, CU_MEMHOSTALLOC_DEVICEMAP));
    *flag = 0;
    CHECK(LAUNCH("spin", new_stream(CU_STREAM_NON_BLOCKING), &flag));
    replace_blocks(NULL);
    *flag = 1;
    check_replacements();
}

/* See plugin.c. */
static void in_constructor(void) {
    void *plugin = dlopen(getenv("PLUGIN"), RTLD_NOW);
    void **made = plugin ? dlsym(plugin, "made_by_constructor") : NULL;
    EXPECT(made);
    start_gpu(0);
    expect_gpu_reaches(*made, LARGE, 1);
}

MAIN(SCENARIO(in_host_function), SCENARIO(in_stream_callback), SCENARIO(in_driver),
     SCENARIO(in_own_capture), SCENARIO(in_other_capture), SCENARIO(first_block_in_capture),
     SCENARIO(beside_endless_kernel), SCENARIO(in_constructor))
