/* prefetch_launches SCENARIO: kernels that name some blocks and not others. A block is told from
 * the rest by its size: the tests read the prefetches from the driver's log. */
#include "tests/programs/cuda/device_kit.h"

static struct {
    CUdeviceptr block;
    uint64_t words;
    uint32_t amount;
} packed = {.words = 16};
static void *arguments[] = {&packed.block, &packed.words, &packed.amount};
static void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE,
                        &(size_t){20}, CU_LAUNCH_PARAM_END};

static void next_block(size_t mebibytes) {
    packed.block = device_block(mebibytes * MIB) + 4096;
}

static void launch_forms(void) {
    CUfunction add = kernel("add_each");
    CUlaunchConfig config = {1, 1, 1, 32, 1, 1, 0, NULL, NULL, 0};
    next_block(2);
    CHECK(launch(add, NULL, arguments));
    next_block(3);
    CHECK(cuLaunchKernel_ptsz(add, 1, 1, 1, 32, 1, 1, 0, NULL, arguments, NULL));
    next_block(4);
    CHECK(cuLaunchKernelEx(&config, add, arguments, NULL));
    next_block(5);
    CHECK(cuLaunchKernelEx_ptsz(&config, add, arguments, NULL));
    next_block(6);
    CHECK(cuLaunchCooperativeKernel(add, 1, 1, 1, 32, 1, 1, 0, NULL, arguments));
    next_block(7);
    CHECK(cuLaunchCooperativeKernel_ptsz(add, 1, 1, 1, 32, 1, 1, 0, NULL, arguments));
}

static void own_stream(void) {
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    next_block(2);
    CHECK(launch(kernel("add_each"), stream, arguments));
    printf("%p\n", (void *)stream);
}

static void library_kernel(void) {
    CUlibrary library;
    CUkernel add;
    CHECK(cuLibraryLoadData(&library, kernels_ptx, NULL, NULL, 0, NULL, NULL, 0));
    CHECK(cuLibraryGetKernel(&add, library, "add_each"));
    next_block(2);
    CHECK(launch((CUfunction)add, NULL, arguments));
}

static void packed_arguments(void) {
    next_block(2);
    CHECK(cuLaunchKernel(kernel("add_each"), 1, 1, 1, 32, 1, 1, 0, NULL, NULL, extra));
}

static void in_struct(void) {
    CUdeviceptr out = device_block(2 * MIB), left = device_block(3 * MIB);
    CHECK(LAUNCH("combine", NULL, &(struct combine_job){1, out, left, left + 64, 16}));
}

static void no_parameters(void) {
    CHECK(launch(kernel("nothing"), NULL, NULL));
}

static void repeats(void) {
    next_block(2);
    for (int i = 0; i < 50; i++)
        CHECK(launch(kernel("add_each"), NULL, arguments));
}

static CUgraphExec nested_graph(void) {
    CUstream stream = new_stream(0);
    CUgraph child, parent;
    CUgraphNode node;
    CUgraphExec exec;
    CUdeviceptr set = device_block(3 * MIB), copied = device_block(4 * MIB);
    next_block(2);
    CHECK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(launch(kernel("add_each"), stream, arguments));
    CHECK(cuMemsetD8Async(set, 0, 64, stream));
    CHECK(cuMemcpyDtoDAsync_v2(copied, set, 64, stream));
    CHECK(cuStreamEndCapture(stream, &child));
    CHECK(cuGraphCreate(&parent, 0));
    CHECK(cuGraphAddChildGraphNode(&node, parent, NULL, 0, child));
    CHECK(cuGraphInstantiateWithFlags(&exec, parent, 0));
    CHECK(cuGraphDestroy(parent));
    return exec;
}

static void graph(void) {
    CUgraphExec exec = nested_graph();
    CHECK(cuGraphLaunch(exec, NULL));
    CHECK(cuGraphLaunch(exec, NULL));
}

static void graph_per_thread(void) {
    CHECK(cuGraphLaunch_ptsz(nested_graph(), NULL));
}

/* The simulated driver refuses these, but only after the shim has seen them. */
static void old_launches(void) {
    CUfunction add = kernel("add_each");
    next_block(2);
    cuLaunch(add);
    next_block(3);
    cuLaunchGrid(add, 1, 1);
    next_block(4);
    cuLaunchGridAsync(add, 1, 1, NULL);
    next_block(5);
    cuLaunchCooperativeKernelMultiDevice(NULL, 0, 0);
}

/* A stale layout would read past the shorter list, or miss the second block of the longer one. */
static void launch_with_other_layout(CUfunction function, size_t round) {
    CUdeviceptr from = round % 2 ? device_block(8 * MIB) : 0;
    next_block(2 + round);
    CHECK(
        launch(function, NULL, (void *[]){&packed.block, from ? &from : (void *)8, &packed.words}));
    CHECK(cuCtxSynchronize());
}

static void unload(void) {
    for (size_t round = 0; round < 4; round++) {
        CUmodule module;
        CUfunction function;
        CHECK(cuModuleLoadData(&module, kernels_ptx));
        CHECK(cuModuleGetFunction(&function, module, round % 2 ? "copy" : "count"));
        launch_with_other_layout(function, round);
        CHECK(cuModuleUnload(module));
    }
}

static void unload_library(void) {
    for (size_t round = 0; round < 4; round++) {
        CUlibrary library;
        CUkernel function;
        CHECK(cuLibraryLoadData(&library, kernels_ptx, NULL, NULL, 0, NULL, NULL, 0));
        CHECK(cuLibraryGetKernel(&function, library, round % 2 ? "copy" : "count"));
        launch_with_other_layout((CUfunction)function, round);
        CHECK(cuLibraryUnload(library));
    }
}

static void three_together(void) {
    CUdeviceptr out = device_block(28 * MIB), left = device_block(27 * MIB);
    struct combine_job job = {1, out, left, device_block(26 * MIB), 16};
    for (int i = 0; i < 3; i++)
        CHECK(LAUNCH("combine", NULL, &job));
}

/* On a real card, free memory falls as pages arrive, and stays at 0 while the driver swaps one
 * block for another. Here native blocks of 1 MiB play the pages. */
static void sweep_on_filling_card(void) {
    CUdeviceptr blocks[12], page;
    for (size_t i = 0; i < 12; i++)
        blocks[i] = device_block(8 * MIB);
    for (size_t step = 0; step < 48; step++) {
        gpu_add(blocks[step % 12], 64, 1, NULL);
        for (int i = 0; i < 8 && step < 8; i++)
            CHECK(cuMemAlloc_v2(&page, MIB));
    }
}

int main(int argc, char **argv) {
    static const struct scenario scenarios[] = {SCENARIO(launch_forms),
                                                SCENARIO(own_stream),
                                                SCENARIO(library_kernel),
                                                SCENARIO(packed_arguments),
                                                SCENARIO(in_struct),
                                                SCENARIO(no_parameters),
                                                SCENARIO(repeats),
                                                SCENARIO(graph),
                                                SCENARIO(graph_per_thread),
                                                SCENARIO(old_launches),
                                                SCENARIO(unload),
                                                SCENARIO(unload_library),
                                                SCENARIO(three_together),
                                                SCENARIO(sweep_on_filling_card),
                                                {0}};
    start_gpu(0);
    /* No kernel names this one. */
    device_block(9 * MIB);
    int status = run_scenario(scenarios, argc, argv);
    CHECK(cuCtxSynchronize());
    return status;
}
