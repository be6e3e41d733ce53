/* device_steps STEP...: allocates and frees as told, and prints where each block went.
 *
 *   plain=SIZE pitched=SIZE async=SIZE pool=SIZE managed=SIZE   prints its kind, or error-N
 *   array=SIZE        prints array, or error-N
 *   gpu=N             makes that GPU current
 *   use=N             launches a kernel on the Nth block
 *   free=N, free      frees the Nth block, or all of them
 *   reset             resets the current GPU, and forgets every block
 *   info              prints FREE/TOTAL in MiB
 *
 * Each block is filled by a copy, and checked before it is freed. */
#include "tests/programs/cuda/device_kit.h"

enum { MAX_BLOCKS = 1024, ROW = 1000, PITCH = 1024, PROBE = 512 };

static struct block {
    CUdeviceptr address;
    size_t size;
    bool is_pooled;
    uint32_t seed;
} blocks[MAX_BLOCKS];
static size_t count;
static int device;

static CUresult allocate(const char *how, struct block *block) {
    size_t pitch;
    if (!strcmp(how, "plain"))
        return cuMemAlloc_v2(&block->address, block->size);
    if (!strcmp(how, "pitched"))
        return cuMemAllocPitch_v2(&block->address, &pitch, ROW, block->size / PITCH, 4);
    if (!strcmp(how, "managed"))
        return alloc_managed(&block->address, block->size);
    block->is_pooled = true;
    if (!strcmp(how, "async"))
        return cuMemAllocAsync(&block->address, block->size, NULL);
    EXPECT(!strcmp(how, "pool"));
    return cuMemAllocFromPoolAsync(&block->address, block->size,
                                   new_pool(CU_MEM_ALLOCATION_TYPE_PINNED, 0, on_device(device)),
                                   NULL);
}

static void report(CUresult status, const char *success) {
    if (status == CUDA_SUCCESS)
        puts(success);
    else
        printf("error-%d\n", status);
}

static void add_block(const char *how, size_t size) {
    struct block *block = &blocks[count++];
    *block = (struct block){.size = size, .seed = (uint32_t)count << 16};
    CUresult status = allocate(how, block);
    report(status, status ? NULL : memory_kind(block->address));
    if (status != CUDA_SUCCESS)
        return;
    uint32_t probe[WORDS(PROBE)];
    host_fill(probe, PROBE, block->seed);
    EXPECT_EQUAL(block->address % 512, 0);
    CHECK(cuMemcpyHtoD_v2(block->address + size - PROBE, probe, PROBE));
}

static void free_block(struct block *block) {
    if (!block->address)
        return;
    EXPECT(gpu_holds(block->address + block->size - PROBE, PROBE, block->seed));
    CHECK(block->is_pooled ? cuMemFreeAsync(block->address, NULL) : cuMemFree_v2(block->address));
    CHECK(cuCtxSynchronize());
    block->address = 0;
}

static void free_all(void) {
    for (size_t i = 0; i < count; i++)
        free_block(&blocks[i]);
}

static void print_info(void) {
    size_t unused, total, device_total;
    CHECK(cuMemGetInfo_v2(&unused, &total));
    CHECK(cuDeviceTotalMem_v2(&device_total, device));
    EXPECT(total == device_total && unused <= total);
    printf("%zu/%zu\n", unused / MIB, total / MIB);
}

static void step_with_value(const char *name, size_t value) {
    CUarray array;
    if (!strcmp(name, "gpu")) {
        start_gpu(device = (int)value);
    } else if (!strcmp(name, "free")) {
        free_block(&blocks[value]);
    } else if (!strcmp(name, "use")) {
        gpu_add(blocks[value].address + blocks[value].size - PROBE, PROBE, 1, NULL);
        blocks[value].seed++;
    } else if (!strcmp(name, "array")) {
        report(cuArrayCreate_v2(&array, &(CUDA_ARRAY_DESCRIPTOR){256, value / PITCH, 3, 1}),
               "array");
    } else {
        add_block(name, value);
    }
}

static void step(char *text) {
    char *value = strchr(text, '=');
    if (value) {
        *value = '\0';
        step_with_value(text, parse_size(value + 1));
    } else if (!strcmp(text, "free")) {
        free_all();
    } else if (!strcmp(text, "info")) {
        print_info();
    } else {
        EXPECT(!strcmp(text, "reset"));
        CHECK(cuDevicePrimaryCtxReset_v2(device));
        forget_kernels();
        start_gpu(device);
        count = 0;
    }
}

int main(int argc, char **argv) {
    start_gpu(0);
    for (int i = 1; i < argc; i++) {
        step(argv[i]);
        CUdevice current;
        CHECK(cuCtxGetDevice(&current));
        EXPECT_EQUAL(current, device);
    }
    free_all();
}
