/* Asks every question about blocks of each source: when they are new, after a crowd has pushed them
 * off the card, when they are back, and once they are exported. It prints lines of
 *     answer SOURCE WHEN QUESTION: VALUE [# remark]
 * whose values name no address. tests/gpu/lib/answers.py compares two runs.
 * It needs threshold = 1, and a vram_limit of 64M to move the blocks. */
#include <stdarg.h>
#include <unistd.h>

#include "tests/programs/cuda/paging_kit.h"

enum { LARGE = 6 << 20, SMALL = 32 << 10, FIGURE = 32 << 20, SLACK = 8 << 20, CROWD = 48 };

/* What is left of this shows how many bytes an answer has. */
#define UNWRITTEN 0xa5a5a5a5a5a5a5a5

struct subject {
    const char *source;
    size_t size;
    CUdeviceptr base;
    CUmemoryPool pool;
    uint64_t first_ids[2];
};

static char when[64];

__attribute__((format(printf, 3, 4))) static void answer(const char *source, const char *question,
                                                         const char *format, ...) {
    va_list values;
    va_start(values, format);
    printf("answer %s %s %s: ", source, when, question);
    vprintf(format, values);
    putchar('\n');
    va_end(values);
}

static bool has_failed(const struct subject *it, const char *question, CUresult status) {
    if (status != CUDA_SUCCESS)
        answer(it->source, question, "fails # error %d", status);
    return status != CUDA_SUCCESS;
}

static bool outcome(const struct subject *it, const char *question, CUresult status) {
    if (!has_failed(it, question, status))
        answer(it->source, question, "succeeds");
    return status == CUDA_SUCCESS;
}

static const char *yes_or_no(bool is_so) {
    return is_so ? "yes" : "no";
}

/* ---- Pointer attributes */

#define NAMED(name) [CU_POINTER_ATTRIBUTE_##name] = #name
static const char *const attribute_names[] = {
    NAMED(CONTEXT),
    NAMED(MEMORY_TYPE),
    NAMED(DEVICE_POINTER),
    NAMED(HOST_POINTER),
    NAMED(P2P_TOKENS),
    NAMED(SYNC_MEMOPS),
    NAMED(BUFFER_ID),
    NAMED(IS_MANAGED),
    NAMED(DEVICE_ORDINAL),
    NAMED(IS_LEGACY_CUDA_IPC_CAPABLE),
    NAMED(RANGE_START_ADDR),
    NAMED(RANGE_SIZE),
    NAMED(MAPPED),
    NAMED(ALLOWED_HANDLE_TYPES),
    NAMED(IS_GPU_DIRECT_RDMA_CAPABLE),
    NAMED(ACCESS_FLAGS),
    NAMED(MEMPOOL_HANDLE),
    NAMED(MAPPING_SIZE),
    NAMED(MAPPING_BASE_ADDR),
    NAMED(MEMORY_BLOCK_ID),
    NAMED(IS_HW_DECOMPRESS_CAPABLE),
    NAMED(LOCALITY_DOMAIN_ORDINAL),
};

static const char *which(uint64_t value, const void *expected) {
    return value == 0 ? "none" : value == ADDRESS(expected) ? "its own" : "another";
}

/* A pool's block may span two mappings. */
static const char *judge_mapping(const struct subject *it, CUdeviceptr address) {
    CUdeviceptr base = 0;
    size_t size = 0;
    cuPointerGetAttribute(&base, CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR, address);
    cuPointerGetAttribute(&size, CU_POINTER_ATTRIBUTE_MAPPING_SIZE, address);
    bool holds =
        it->pool ? address - base < size : base <= it->base && it->base + it->size <= base + size;
    return holds && (base | size) % 4096 == 0 ? "whole pages around it" : "something else";
}

static void tell_attribute(struct subject *it, CUpointer_attribute attribute, CUdeviceptr address,
                           uint64_t value) {
    const char *name = attribute_names[attribute];
    uint64_t *first_id = &it->first_ids[attribute == CU_POINTER_ATTRIBUTE_BUFFER_ID];
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        answer(it->source, name, "%s", which(value, current_context()));
        break;
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        answer(it->source, name, "%s", which(value, it->pool));
        break;
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        answer(it->source, name, "%s", which(value, (void *)address));
        break;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        answer(it->source, name, "block%+lld", (long long)(value - it->base));
        break;
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE:
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR:
        answer(it->source, name, "%s", judge_mapping(it, address));
        break;
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
    case CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID:
        *first_id = *first_id ?: value;
        answer(it->source, name, "%s", value == *first_id ? "as at first" : "changed");
        break;
    default:
        answer(it->source, name, "%016llx", (unsigned long long)value);
    }
}

/* Each by both calls. */
static void ask_attributes(struct subject *it, CUdeviceptr address) {
    for (size_t i = 1; i < sizeof attribute_names / sizeof *attribute_names; i++) {
        CUpointer_attribute attribute = (CUpointer_attribute)i;
        uint64_t one = UNWRITTEN, listed = UNWRITTEN;
        /* That one sets a flag. */
        if (attribute == CU_POINTER_ATTRIBUTE_P2P_TOKENS)
            continue;
        if (!has_failed(it, attribute_names[i], cuPointerGetAttribute(&one, attribute, address)))
            tell_attribute(it, attribute, address, one);
        if (!has_failed(it, attribute_names[i],
                        cuPointerGetAttributes(1, &attribute, (void *[]){&listed}, address)))
            tell_attribute(it, attribute, address, listed);
    }
}

/* ---- Other questions about a block */

static void ask_for_handle(const struct subject *it, CUdeviceptr address) {
    Handle handle;
    CUmemAllocationProp properties;
    if (!outcome(it, "cuMemRetainAllocationHandle",
                 cuMemRetainAllocationHandle(&handle, (void *)address)))
        return;
    CHECK(cuMemGetAllocationPropertiesFromHandle(&properties, handle));
    answer(it->source, "cuMemGetAllocationPropertiesFromHandle", "place %d, types %d, RDMA %d",
           properties.location.type, properties.requestedHandleTypes,
           properties.allocFlags.gpuDirectRDMACapable);
    CHECK(cuMemRelease(handle));
}

static void ask(struct subject *it, const char *stage) {
    CUdeviceptr address = it->base + it->size - 4, base;
    CUmemLocation device = on_device(0);
    unsigned long long rights;
    unsigned flags;
    size_t size;
    snprintf(when, sizeof when, "%zuK/%s", it->size >> 10, stage);
    ask_attributes(it, address);
    if (!has_failed(it, "cuMemGetAddressRange", cuMemGetAddressRange_v2(&base, &size, address)))
        answer(it->source, "cuMemGetAddressRange", "block%+lld, %zu bytes",
               (long long)(base - it->base), size);
    if (!has_failed(it, "cuMemGetAccess", cuMemGetAccess(&rights, &device, address)))
        answer(it->source, "cuMemGetAccess", "%llu", rights);
    ask_for_handle(it, address);
    if (!has_failed(it, "cuMemHostGetDevicePointer",
                    cuMemHostGetDevicePointer_v2(&base, (void *)address, 0)))
        answer(it->source, "cuMemHostGetDevicePointer", "%s", which(base, (void *)address));
    if (!has_failed(it, "cuMemHostGetFlags", cuMemHostGetFlags(&flags, (void *)address)))
        answer(it->source, "cuMemHostGetFlags", "%u", flags);
    outcome(it, "cuMemRangeGetAttribute",
            cuMemRangeGetAttribute(&(int){0}, sizeof(int), CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY,
                                   it->base, it->size));
    outcome(it, "cuMemPoolExportPointer",
            cuMemPoolExportPointer(&(CUmemPoolPtrExportData){0}, it->base));
}

static void set_flag(const struct subject *it, unsigned is_set) {
    outcome(it, "cuPointerSetAttribute",
            cuPointerSetAttribute(&is_set, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, it->base));
}

static void ask_for_tokens(const struct subject *it) {
    CUpointer_attribute asked = CU_POINTER_ATTRIBUTE_P2P_TOKENS;
    void *tokens = (uint64_t[2]){0};
    outcome(it, "P2P_TOKENS", cuPointerGetAttribute(tokens, asked, it->base));
    outcome(it, "P2P_TOKENS", cuPointerGetAttributes(1, &asked, &tokens, it->base));
}

static void export(const struct subject *it, const char *stage) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    int descriptor;
    Handle handle;
    snprintf(when, sizeof when, "%zuK/%s", it->size >> 10, stage);
    if (outcome(it, "cuMemGetHandleForAddressRange",
                cuMemGetHandleForAddressRange(&descriptor, it->base / page * page, it->size,
                                              CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0)))
        close(descriptor);
    outcome(it, "cuIpcGetMemHandle", cuIpcGetMemHandle(&(CUipcMemHandle){0}, it->base));
    ask_for_tokens(it);
    set_flag(it, 0);
    if (cuMemRetainAllocationHandle(&handle, (void *)it->base) != CUDA_SUCCESS)
        return;
    if (outcome(it, "cuMemExportToShareableHandle",
                cuMemExportToShareableHandle(&descriptor, handle,
                                             CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0)))
        close(descriptor);
    CHECK(cuMemRelease(handle));
}

/* ---- Blocks */

/* With the properties that PyTorch asks for, in a reservation that is larger. */
static CUdeviceptr mapped(size_t size) {
    CUmemAllocationProp properties = device_properties();
    CUdeviceptr address = reserve(size + GRANULE);
    Handle handle;
    int takes_flag;
    CHECK(cuDeviceGetAttribute(&takes_flag,
                               CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED, 0));
    properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    properties.allocFlags.gpuDirectRDMACapable = (unsigned char)takes_flag;
    CHECK(cuMemCreate(&handle, size, &properties, 0));
    map_at(address + GRANULE, size, handle);
    CHECK(cuMemRelease(handle));
    return address + GRANULE;
}

static struct subject new_subject(const char *source, size_t size) {
    struct subject it = {.source = source, .size = size};
    if (!strcmp(source, "pool"))
        CHECK(cuDeviceGetDefaultMemPool(&it.pool, 0));
    it.base = it.pool                 ? pool_block(size, NULL)
              : strcmp(source, "vmm") ? device_block(size)
                                      : mapped(size);
    gpu_fill(it.base, size, 1, NULL);
    CHECK(cuCtxSynchronize());
    return it;
}

static void push_out(const struct crowd *crowd) {
    for (size_t step = 0; step < 2 * crowd->count; step++)
        gpu_add(crowd->blocks[step % crowd->count], GRANULE, 0, NULL);
    CHECK(cuCtxSynchronize());
}

/* ---- Figures */

static long long free_bytes(void) {
    size_t unused, total;
    CHECK(cuCtxSynchronize());
    CHECK(cuMemGetInfo_v2(&unused, &total));
    return (long long)unused;
}

static void tell_free_memory(const char *source, long long before, long long live) {
    long long after = free_bytes();
    snprintf(when, sizeof when, "freed");
    answer(source, "cuMemGetInfo", "fell %s, came back %s # by %lld and %lld MiB",
           yes_or_no(before - live >= FIGURE - SLACK), yes_or_no(after >= before - SLACK),
           (before - live) >> 20, (after - live) >> 20);
}

static uint64_t pool_figure(CUmemoryPool pool, CUmemPool_attribute attribute) {
    uint64_t bytes;
    CHECK(cuMemPoolGetAttribute(pool, attribute, &bytes));
    return bytes;
}

/* A pool reserves memory in steps of its own. */
static void ask_pool(CUmemoryPool pool, const char *stage) {
    CHECK(cuCtxSynchronize());
    snprintf(when, sizeof when, "%s", stage);
#define EXACT(name) answer("pool", #name, "%zu", (size_t)pool_figure(pool, CU_MEMPOOL_ATTR_##name))
#define ROUGH(name)                                                                                \
    answer("pool", #name, "covers a block: %s",                                                    \
           yes_or_no(pool_figure(pool, CU_MEMPOOL_ATTR_##name) >= FIGURE))
    EXACT(USED_MEM_CURRENT);
    EXACT(USED_MEM_HIGH);
    EXACT(RELEASE_THRESHOLD);
    ROUGH(RESERVED_MEM_CURRENT);
    ROUGH(RESERVED_MEM_HIGH);
}

static void ask_figures(bool is_warm) {
    long long before = free_bytes();
    CUdeviceptr block = device_block(FIGURE);
    long long live = free_bytes();
    CHECK(cuMemFree_v2(block));
    if (is_warm)
        tell_free_memory("device", before, live);

    CUmemoryPool pool = new_pool(CU_MEM_ALLOCATION_TYPE_PINNED, 0, on_device(0));
    CHECK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(uint64_t){UINT64_MAX}));
    before = free_bytes();
    CHECK(cuMemAllocFromPoolAsync(&block, FIGURE, pool, NULL));
    live = free_bytes();
    ask_pool(pool, "live");
    CHECK(cuMemFreeAsync(block, NULL));
    ask_pool(pool, "freed");
    CHECK(cuMemPoolTrimTo(pool, 0));
    if (is_warm)
        tell_free_memory("pool", before, live);
    ask_pool(pool, "trimmed");
    CHECK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH, &(uint64_t){0}));
    CHECK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH, &(uint64_t){0}));
    ask_pool(pool, "reset");
    CHECK(cuMemPoolDestroy(pool));
}

#define EACH_SUBJECT(it) for (struct subject * (it) = subjects; (it) < subjects + COUNT; (it)++)

int main(void) {
    enum { COUNT = 5 };
    size_t total;
    struct crowd crowd;
    /* Whole lines, as messages may go to the same file. */
    setvbuf(stdout, NULL, _IOLBF, 0);
    start_gpu(0);
    ask_figures(false);
    ask_figures(true);
    CHECK(cuDeviceTotalMem_v2(&total, 0));
    answer("device", "cuDeviceTotalMem", "%zu", total);

    struct subject subjects[COUNT] = {new_subject("device", LARGE), new_subject("device", SMALL),
                                      new_subject("pool", LARGE), new_subject("pool", SMALL),
                                      new_subject("vmm", LARGE)};
    EACH_SUBJECT(it) {
        printf("block %#llx\n", it->base);
        ask(it, "new");
        set_flag(it, 1);
        ask(it, "flagged");
    }
    crowd_gather(&crowd, CROWD, NULL);
    push_out(&crowd);
    EACH_SUBJECT(it) {
        ask(it, "moved");
        gpu_add(it->base, it->size, 1, NULL);
        CHECK(cuCtxSynchronize());
        ask(it, "back");
    }
    push_out(&crowd);
    EACH_SUBJECT(it) {
        export(it, "moved");
        ask(it, "exported");
        EXPECT(gpu_holds(it->base, it->size, 2));
    }
    crowd_check_and_free(&crowd);
    struct subject fresh = new_subject("device", LARGE);
    export(&fresh, "new");
    fresh = new_subject("device", LARGE);
    snprintf(when, sizeof when, "unexported");
    ask_for_tokens(&fresh);
    ask(&fresh, "tokens");
    puts("answers end");
}
