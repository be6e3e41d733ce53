/* network_cards SCENARIO: what RDMA and collective libraries do with a block, of the kind that KIND
 * names. With a vram_limit of 32M, a crowd of 24 blocks does not fit. */
#include "tests/programs/cuda/unified_kit.h"

enum { CROWD = 24, DMA_BUF = CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD };

static uint64_t attribute(CUpointer_attribute asked, CUdeviceptr address) {
    uint64_t value = 0;
    CHECK(cuPointerGetAttribute(&value, asked, address));
    return value;
}

static bool is_flagged(CUdeviceptr address) {
    return attribute(CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, address);
}

static void set_flag(CUdeviceptr address, unsigned is_set) {
    CHECK(cuPointerSetAttribute(&is_set, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, address));
}

static void make_others_page(void) {
    struct crowd crowd;
    crowd_gather(&crowd, CROWD, NULL);
    crowd_sweep(&crowd, 3, NULL);
    crowd_check_and_free(&crowd);
}

/* The second block may share a slab with the first, and the third may get the first's memory. */
static void flag_and_id_of(size_t size) {
    CUdeviceptr block = device_block(size), neighbour = device_block(size);
    uint64_t id = attribute(CU_POINTER_ATTRIBUTE_BUFFER_ID, block);
    set_flag(block + 1, 1);
    make_others_page();
    EXPECT(is_flagged(block) && is_flagged(block + size - 1) && !is_flagged(neighbour));
    EXPECT_EQUAL(attribute(CU_POINTER_ATTRIBUTE_BUFFER_ID, block + size - 1), id);
    EXPECT(attribute(CU_POINTER_ATTRIBUTE_BUFFER_ID, neighbour) != id);
    set_flag(neighbour, 1);
    set_flag(neighbour, 0);
    EXPECT(is_flagged(block) && !is_flagged(neighbour));
    CHECK(cuMemFree_v2(block));
    block = device_block(size);
    EXPECT(!is_flagged(block) && attribute(CU_POINTER_ATTRIBUTE_BUFFER_ID, block) != id);
}

static void flag_and_id(void) {
    flag_and_id_of(SIZE);
    flag_and_id_of(SAMPLE);
}

/* The CPU and the GPU take turns until the block stays in the CPU's pages. */
static void flag_in_place(void) {
    uint32_t *block = block_on_card(GRANULE, 1);
    set_flag(ADDRESS(block), 1);
    for (int turn = 0; turn < 100 && is_in_frame(block); turn++) {
        gpu_add(ADDRESS(block), GRANULE, 1, NULL);
        ++*block;
    }
    EXPECT(!is_in_frame(block) && is_flagged(ADDRESS(block)));
    EXPECT(attribute(CU_POINTER_ATTRIBUTE_MAPPED, ADDRESS(block)));
    EXPECT(attribute(CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE, ADDRESS(block)));
    CHECK(cuMemGetHandleForAddressRange(&(int){0}, ADDRESS(block), GRANULE, DMA_BUF, 0));
}

/* Without the flag a memset returns behind a latch. With it, the stream is idle afterwards. */
static void flagged_transfers(void) {
    CUdeviceptr block = device_block(SIZE), other = device_block(SIZE);
    set_flag(block, 1);
    uint32_t *latch = close_latch(NULL);
    CHECK(cuMemsetD8_v2(other, 1, SIZE));
    CHECK(cuMemsetD8Async(block, 1, SIZE, NULL));
    open_latch(latch);
    slow_add((uint32_t *)other, SAMPLE, 1, NULL);
    CHECK(cuMemsetD8_v2(block, 1, SIZE));
    CHECK(cuStreamQuery(NULL));
    slow_add((uint32_t *)other, SAMPLE, 1, NULL);
    CHECK(cuMemcpyDtoD_v2(block, other, SIZE));
    CHECK(cuStreamQuery(NULL));

    slow_add((uint32_t *)other, SAMPLE, 1, NULL);
    CHECK(cuMemsetD8_v2(other, 1, SIZE));
    set_flag(other, 1);
    CHECK(cuStreamQuery(NULL));
}

/* Between its marks in the log, the block must not move. */
static void expect_fixed(CUdeviceptr block) {
    unsigned long long mark;
    CHECK(cuCtxGetId(NULL, &mark));
    make_others_page();
    gpu_add(block, SIZE, 1, NULL);
    EXPECT(gpu_holds(block, SIZE, 2));
    CHECK(cuCtxGetId(NULL, &mark));
    printf("%#llx\n", block);
}

static CUdeviceptr evicted_block(void) {
    CUdeviceptr block = ADDRESS(block_on_card(SIZE, 1));
    make_others_page();
    return block;
}

static void dma_buf(void) {
    CUdeviceptr block = evicted_block();
    int descriptor;
    CHECK(cuMemGetHandleForAddressRange(&descriptor, block, SIZE, DMA_BUF, 0));
    EXPECT(close(descriptor) == 0);
    if (is_kind("device"))
        CHECK(cuIpcGetMemHandle(&(CUipcMemHandle){0}, block));
    expect_fixed(block);
}

static void tokens(void) {
    CUdeviceptr block = evicted_block();
    CUpointer_attribute asked = CU_POINTER_ATTRIBUTE_P2P_TOKENS;
    void *answer = (uint64_t[2]){0};
    CHECK(getenv("IN_LIST") ? cuPointerGetAttributes(1, &asked, &answer, block)
                            : cuPointerGetAttribute(answer, asked, block));
    EXPECT(is_flagged(block));
    expect_fixed(block);
}

/* The CPU would lose the block by an export. */
static void refusals(void) {
    uint32_t *block = block_on_card(SIZE, 1);
    CUdeviceptr address = ADDRESS(block);
    int descriptor;
    EXPECT(cuMemGetHandleForAddressRange(&descriptor, address, SIZE - 1, DMA_BUF, 0));
    EXPECT(cuMemGetHandleForAddressRange(&descriptor, address + 1, GRANULE, DMA_BUF, 0));
    EXPECT(cuMemGetHandleForAddressRange(&descriptor, address, SIZE, DMA_BUF + 1, 0));
    EXPECT(cuMemGetHandleForAddressRange(&descriptor, address, SIZE, DMA_BUF, 0x80));
    EXPECT(cuMemGetHandleForAddressRange(NULL, address, SIZE, DMA_BUF, 0));
    EXPECT(host_holds(block, SIZE, 1));
}

/* CALL is one that binds by an address, or by a handle. */
static void bind(void) {
    const char *name = getenv("CALL") ?: "";
    CUdeviceptr block = reserve(SIZE);
    Handle handle = new_handle(SIZE);
    map_at(block, SIZE, handle);
    gpu_fill(block, SIZE, 1, NULL);
    make_others_page();
    CUresult (*call)(uint64_t, ...) = driver_symbol(name);
    bool takes_device = !strstr(name, "Multicast") || strstr(name, "_v2");
    size_t zero = 0;
    if (strstr(name, "Addr"))
        CHECK(takes_device ? call(1, 0, zero, block, SIZE, zero)
                           : call(1, zero, block, SIZE, zero));
    else
        CHECK(takes_device ? call(1, 0, zero, handle, zero, SIZE, zero)
                           : call(1, zero, handle, zero, SIZE, zero));
    expect_fixed(block);
}

/* Prints whether the block is called fit for RDMA, and the result of an export. */
static void fitness(void) {
    CUdeviceptr block = device_block(SIZE);
    if (getenv("READ_ONLY"))
        grant(block, SIZE, 0, CU_MEM_ACCESS_FLAGS_PROT_READ);
    printf("%d\n", (int)attribute(CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE, block));
    printf("%d\n", cuMemGetHandleForAddressRange(&(int){0}, block, SIZE, DMA_BUF, 0));
}

int main(int argc, char **argv) {
    static const struct scenario scenarios[] = {
        SCENARIO(flag_and_id), SCENARIO(flag_in_place), SCENARIO(flagged_transfers),
        SCENARIO(dma_buf),     SCENARIO(tokens),        SCENARIO(refusals),
        SCENARIO(bind),        SCENARIO(fitness),       {0}};
    start_gpu(0);
    return run_scenario(scenarios, argc, argv);
}
