/* demo DEVICE_MIB HEAP_MIB: an ordinary driver-API program that knows nothing of mmshim.
 * With no arguments it prints the GPU's free MiB and its name. */
#include "tests/programs/cuda/support.h"

static bool report(const char *failed_call, CUresult status, bool right) {
    const char *name = "an unknown error";
    cuGetErrorName(status, &name);
    if (status != CUDA_SUCCESS)
        printf("FAILED, %s gave %s\n", failed_call, name);
    else
        puts(right ? "right" : "WRONG");
    return status == CUDA_SUCCESS && right;
}

static bool use_device_block(size_t size) {
    printf("a kernel fills %zu MiB from cuMemAlloc: ", size / MIB);
    CUdeviceptr block;
    CUresult status = cuMemAlloc_v2(&block, size);
    bool right = false;
    if (status == CUDA_SUCCESS) {
        gpu_fill(block, size, 1, NULL);
        right = gpu_holds(block, size, 1);
        CHECK(cuMemFree_v2(block));
    }
    return report("cuMemAlloc", status, right);
}

static bool use_heap_block(size_t size) {
    printf("a kernel adds to %zu MiB from malloc: ", size / MIB);
    void *block = malloc(size);
    EXPECT(block);
    host_fill(block, size, 0);
    gpu_add(ADDRESS(block), size, 42, NULL);
    CUresult status = cuCtxSynchronize();
    bool right = status == CUDA_SUCCESS && host_holds(block, size, 42);
    free(block);
    return report("the kernel", status, right);
}

static void describe_gpu(void) {
    char name[256];
    size_t available, total;
    CHECK(cuDeviceGetName(name, sizeof name, 0));
    CHECK(cuMemGetInfo_v2(&available, &total));
    printf("%zu %s\n", available / MIB, name);
}

int main(int argc, char **argv) {
    start_gpu(0);
    if (argc < 3) {
        describe_gpu();
        return 0;
    }
    bool right = use_device_block(strtoul(argv[1], NULL, 10) * MIB);
    right &= use_heap_block(strtoul(argv[2], NULL, 10) * MIB);
    return !right;
}
