/* No lock and no malloc: calls come from inside the program's malloc, and around its forks. */
#include "tests/drivers/standin/blocks.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

enum { MAX_BLOCKS = 1 << 17 };

/* A slot is taken while it has a size, and can be found while it has a base. */
static struct block {
    _Atomic CUdeviceptr base;
    atomic_size_t size;
    atomic_ullong id;
} blocks[MAX_BLOCKS];
static atomic_size_t slots_used;
static atomic_ulong allocations, bytes, prefetches, advice, bad_hints;

struct identity {
    unsigned type;
    unsigned long long id;
    CUcontext owner;
};

static struct identity identify(CUdeviceptr address) {
    struct identity found = {0};
    CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_BUFFER_ID,
                                   CU_POINTER_ATTRIBUTE_CONTEXT};
    driver.cuPointerGetAttributes(3, asked, (void *[]){&found.type, &found.id, &found.owner},
                                  address);
    return found;
}

/* A reset frees blocks unseen, and the driver then gives their addresses to others. */
static bool is_alive(const struct block *block, struct identity now) {
    return now.type == CU_MEMORYTYPE_HOST && now.id == block->id;
}

static struct block *take_slot(size_t size) {
    for (size_t i = 0; i < MAX_BLOCKS; i++) {
        if (blocks[i].size || !atomic_compare_exchange_strong(&blocks[i].size, &(size_t){0}, size))
            continue;
        size_t used = slots_used;
        while (used <= i && !atomic_compare_exchange_weak(&slots_used, &used, i + 1))
            continue;
        return &blocks[i];
    }
    return NULL;
}

CUresult blocks_allocate(CUdeviceptr *address, size_t size, unsigned flags) {
    if (!address || !size || (flags != CU_MEM_ATTACH_GLOBAL && flags != CU_MEM_ATTACH_HOST))
        return CUDA_ERROR_INVALID_VALUE;
    struct block *block = take_slot(size);
    if (!block)
        return CUDA_ERROR_OUT_OF_MEMORY;
    void *memory;
    CUresult status =
        driver.cuMemHostAlloc(&memory, size, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
    if (status != CUDA_SUCCESS) {
        block->size = 0;
        return status;
    }
    *address = (uintptr_t)memory;
    block->id = identify(*address).id;
    block->base = *address;
    allocations++;
    bytes += size;
    return CUDA_SUCCESS;
}

static CUresult free_in_context(CUdeviceptr address, CUcontext owner) {
    bool pushed = owner && driver.cuCtxPushCurrent_v2(owner) == CUDA_SUCCESS;
    CUresult status = driver.cuMemFreeHost((void *)address);
    if (pushed)
        driver.cuCtxPopCurrent_v2(&owner);
    return status;
}

CUresult blocks_free(CUdeviceptr address) {
    for (struct block *block = blocks; address && block < blocks + slots_used; block++) {
        if (block->base != address ||
            !atomic_compare_exchange_strong(&block->base, &(CUdeviceptr){address}, 0))
            continue;
        struct identity now = identify(address);
        if (!is_alive(block, now)) {
            block->size = 0;
            continue;
        }
        CUresult status = free_in_context(address, now.owner);
        if (status == CUDA_SUCCESS)
            block->size = 0;
        else
            block->base = address;
        return status;
    }
    return driver.cuMemFree_v2(address);
}

static CUresult hint(atomic_ulong *counter, CUdeviceptr address, size_t size) {
    for (const struct block *block = blocks; size && block < blocks + slots_used; block++) {
        CUdeviceptr base = block->base;
        size_t length = block->size;
        if (base && size <= length && address - base <= length - size &&
            is_alive(block, identify(base))) {
            ++*counter;
            return CUDA_SUCCESS;
        }
    }
    bad_hints++;
    return CUDA_ERROR_INVALID_VALUE;
}

CUresult blocks_prefetch(CUdeviceptr address, size_t size) {
    return hint(&prefetches, address, size);
}

CUresult blocks_advise(CUdeviceptr address, size_t size) {
    return hint(&advice, address, size);
}

__attribute__((destructor)) static void summarise(void) {
    if (allocations || bad_hints)
        dprintf(STDERR_FILENO,
                "standin: %lu managed allocations (%lu bytes), %lu prefetches, %lu advice, "
                "%lu bad hints\n",
                allocations, bytes, prefetches, advice, bad_hints);
}
