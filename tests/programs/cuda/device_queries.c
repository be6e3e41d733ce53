/* device_queries SCENARIO: what a program learns when it asks about a block. */
#include "tests/programs/cuda/device_kit.h"

enum { SIZE = (4 << 20) + 100 };

/* By both calls, which must agree. */
static uint64_t attribute(CUpointer_attribute asked, CUdeviceptr address) {
    uint64_t single = 0, listed = 0;
    CHECK(cuPointerGetAttribute(&single, asked, address));
    CHECK(cuPointerGetAttributes(1, &asked, (void *[]){&listed}, address));
    EXPECT_EQUAL(single, listed);
    return single;
}

static void expect_range(CUdeviceptr block, size_t size) {
    CUdeviceptr inside[] = {block, block + 1, block + size - 1};
    for (size_t i = 0; i < 3; i++) {
        CUdeviceptr base;
        size_t length;
        CHECK(cuMemGetAddressRange_v2(&base, &length, inside[i]));
        EXPECT(base == block && length == size);
        CHECK(cuMemGetAddressRange_v2(NULL, NULL, inside[i]));
        EXPECT_EQUAL(attribute(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, inside[i]), block);
        EXPECT_EQUAL(attribute(CU_POINTER_ATTRIBUTE_RANGE_SIZE, inside[i]), size);
        EXPECT_EQUAL(attribute(CU_POINTER_ATTRIBUTE_DEVICE_POINTER, inside[i]), inside[i]);
    }
}

static void expect_unknown(CUdeviceptr address) {
    unsigned type;
    EXPECT_EQUAL(cuMemGetAddressRange_v2(NULL, NULL, address), CUDA_ERROR_NOT_FOUND);
    EXPECT_EQUAL(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address),
                 CUDA_ERROR_INVALID_VALUE);
    EXPECT(!strcmp(memory_kind(address), "unknown"));
}

static void ranges(void) {
    CUdeviceptr block = device_block(SIZE);
    expect_range(block, SIZE);
    CHECK(cuMemFree_v2(block));
    expect_range(device_block(SIZE - 50000), SIZE - 50000);
    expect_range(pool_block(SIZE, NULL), SIZE);
    expect_range(device_block(1000), 1000);
    size_t pitch;
    CHECK(cuMemAllocPitch_v2(&block, &pitch, 3000, 1000, 4));
    expect_range(block, pitch * 1000);
}

static void outside(void) {
    CUdeviceptr block = device_block(SIZE);
    expect_unknown(block + SIZE);
    CHECK(cuMemFree_v2(block));
    expect_unknown(block);
}

static void owner(void) {
    CUcontext context = start_gpu(1);
    CUdeviceptr plain = device_block(SIZE), pooled = pool_block(SIZE, NULL);
    start_gpu(0);
    EXPECT_EQUAL(attribute(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, plain), 1);
    EXPECT_EQUAL(attribute(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, pooled), 1);
    EXPECT_EQUAL(attribute(CU_POINTER_ATTRIBUTE_CONTEXT, plain), context);
    uint64_t pools_context = attribute(CU_POINTER_ATTRIBUTE_CONTEXT, pooled);
    EXPECT(!pools_context || pools_context == ADDRESS(context));
}

/* A pool block outlives its context, whose handle is then of no use to anyone. */
static void destroyed_owner(void) {
    CUcontext context;
    CHECK(cuCtxCreate_v2(&context, 0, 1));
    CUdeviceptr block = pool_block(SIZE, NULL);
    CHECK(cuCtxSynchronize());
    CHECK(cuCtxDestroy_v2(context));
    start_gpu(0);
    EXPECT_EQUAL(attribute(CU_POINTER_ATTRIBUTE_CONTEXT, block), 0);
}

/* Prints the memory type, whether it is managed, and whether there is a host pointer. */
static void describe(CUdeviceptr block) {
    void *host;
    printf("%d,%d,%d\n", (int)attribute(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, block),
           (int)attribute(CU_POINTER_ATTRIBUTE_IS_MANAGED, block),
           !cuPointerGetAttribute(&host, CU_POINTER_ATTRIBUTE_HOST_POINTER, block));
}

static void types(void) {
    CUdeviceptr own;
    CHECK(alloc_managed(&own, SIZE));
    describe(device_block(SIZE) + 4096);
    describe(pool_block(SIZE, NULL));
    describe(own);
}

static void cpu_reads(void) {
    CUdeviceptr block = device_block(SIZE);
    gpu_fill(block, SIZE, 5, NULL);
    CHECK(cuCtxSynchronize());
    puts(cpu_can_read(block) && host_holds((void *)block, SIZE, 5) ? "readable" : "unreadable");
}

/* Prints the kernel's flags for the block's pages. */
static void page_flags(void) {
    CUdeviceptr block = device_block(SIZE);
    EXPECT_EQUAL(block % (2 * MIB), 0);
    FILE *maps = fopen("/proc/self/smaps", "r");
    char line[512], *rest;
    bool is_block = false;
    while (maps && fgets(line, sizeof line, maps)) {
        uintptr_t start = strtoull(line, &rest, 16);
        if (*rest == '-')
            is_block = start <= block && block < strtoull(rest + 1, NULL, 16);
        else if (is_block && !strncmp(line, "VmFlags:", 8))
            fputs(line, stdout);
    }
    EXPECT(maps && fclose(maps) == 0);
}

static void exports(void) {
    CUipcMemHandle handle;
    for (int i = 0; i < 2; i++)
        printf("%d\n", cuIpcGetMemHandle(&handle, device_block(SIZE)));
    CHECK(cuIpcGetMemHandle(&handle, device_block(1000)));
}

static void stream_values(void) {
    CUdeviceptr block = device_block(SIZE);
    printf("%d\n", cuStreamWriteValue32_v2(NULL, block + 8, 1, 0));
    printf("%d\n", cuStreamWaitValue32_v2(NULL, block + 8, 1, 0));
    CHECK(cuCtxSynchronize());
}

static void batch_of_values(void) {
    enum { WRITE_32 = 2 };
    uint64_t operations[2][6] = {{WRITE_32, device_block(8)}, {WRITE_32, device_block(SIZE)}};
    printf("%d\n", cuStreamBatchMemOp_v2(NULL, 2, operations, 0));
}

int main(int argc, char **argv) {
    static const struct scenario scenarios[] = {SCENARIO(ranges),
                                                SCENARIO(outside),
                                                SCENARIO(owner),
                                                SCENARIO(destroyed_owner),
                                                SCENARIO(types),
                                                SCENARIO(cpu_reads),
                                                SCENARIO(exports),
                                                SCENARIO(page_flags),
                                                SCENARIO(stream_values),
                                                SCENARIO(batch_of_values),
                                                {0}};
    start_gpu(0);
    return run_scenario(scenarios, argc, argv);
}
