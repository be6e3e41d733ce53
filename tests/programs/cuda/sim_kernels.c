/* Every kernel and form of launch gives the right result. Also runs on a real GPU. */
#include "tests/programs/cuda/support.h"

static const size_t size = MIB + 12;
static uint64_t words = WORDS(MIB + 12);

static uint64_t read_total(CUdeviceptr address) {
    uint64_t total;
    CHECK(cuMemcpyDtoH_v2(&total, address, sizeof total));
    return total;
}

static void arithmetic(void) {
    CUdeviceptr a = device_block(size), b = device_block(size), total = device_block(8);
    gpu_fill(a, size, 0, NULL);
    CHECK(LAUNCH("slow_add", NULL, &a, &words, &(uint32_t){1}, &(uint32_t){5}));
    CHECK(LAUNCH("copy", NULL, &b, &a, &words));
    EXPECT(gpu_holds(b, size, 1));

    CHECK(cuMemsetD32_v2(total, 0, 2));
    CHECK(LAUNCH("count", NULL, &total));
    EXPECT_EQUAL(read_total(total), 512000);
    CHECK(LAUNCH("sum", NULL, &total, &a, &words));
    uint64_t triangle = words * (words + 1) / 2;
    EXPECT_EQUAL(read_total(total), 512000 + triangle);

    CHECK(LAUNCH("stencil", NULL, &b, &a, &words));
    CHECK(LAUNCH("combine", NULL, &(struct combine_job){2, b, a, b, words}));
    CHECK(cuMemsetD8_v2(total, 0, 8));
    CHECK(LAUNCH("sum", NULL, &total, &b, &words));
    EXPECT_EQUAL(read_total(total), 5 * triangle - 1 - words);
}

static void hidden_pointers(void) {
    CUdeviceptr block = device_block(size), nodes = device_block(64), total = device_block(8);
    struct list_node list[] = {{nodes + 32, 1}, {0, 20}, {nodes + 16, 300}, {block, 0}};
    CHECK(cuMemcpyHtoD_v2(nodes, list, sizeof list));
    CHECK(LAUNCH("walk", NULL, &total, &nodes));
    EXPECT_EQUAL(read_total(total), 321);
    gpu_fill(block, size, 0, NULL);
    CHECK(LAUNCH("add_indirect", NULL, &(CUdeviceptr){nodes + 48}, &words, &(uint32_t){9}));
    EXPECT(gpu_holds(block, size, 9));
}

static void launch_forms(void) {
    struct {
        CUdeviceptr block;
        uint64_t words;
        uint32_t amount;
    } packed = {device_block(size), words, 1};
    void *arguments[] = {&packed.block, &packed.words, &packed.amount};
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE,
                     &(size_t){20}, CU_LAUNCH_PARAM_END};
    CUfunction add = kernel("add_each");
    CUlaunchConfig config = {1, 1, 1, 32, 1, 1, 0, NULL, NULL, 0};
    CUlibrary library;
    CUkernel from_library;
    CHECK(cuLibraryLoadData(&library, kernels_ptx, NULL, NULL, 0, NULL, NULL, 0));
    CHECK(cuLibraryGetKernel(&from_library, library, "add_each"));

    gpu_fill(packed.block, size, 0, NULL);
    CHECK(cuLaunchKernel_ptsz(add, 1, 1, 1, 32, 1, 1, 0, NULL, NULL, extra));
    CHECK(cuLaunchKernelEx(&config, (CUfunction)from_library, arguments, NULL));
    CHECK(cuLaunchKernelEx_ptsz(&config, add, NULL, extra));
    CHECK(cuLaunchCooperativeKernel(add, 1, 1, 1, 32, 1, 1, 0, NULL, arguments));
    CHECK(launch(kernel("nothing"), NULL, NULL));
    EXPECT(gpu_holds(packed.block, size, 4));
    EXPECT_EQUAL(cuLaunchKernelEx(&config, add, arguments, extra), CUDA_ERROR_INVALID_VALUE);
}

int main(int argc, char **argv) {
    static const struct scenario scenarios[] = {
        SCENARIO(arithmetic), SCENARIO(hidden_pointers), SCENARIO(launch_forms), {0}};
    start_gpu(0);
    return run_scenario(scenarios, argc, argv);
}
