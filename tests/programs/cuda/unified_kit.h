/* What the scenarios about the CPU's access to paged blocks share. KIND chooses the block: heap,
 * device, managed, pooled or mapped. */
#pragma once

#include <dlfcn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/cuda/paging_kit.h"

#define SIZE (8 * MIB)

enum { UNIT = 64 << 10, LONG_ROUND = 20 };

static inline bool is_kind(const char *kind) {
    return strcmp(getenv("KIND") ?: "heap", kind) == 0;
}

static inline uint32_t *new_block(size_t size) {
    CUdeviceptr address = 0;
    if (is_kind("heap"))
        return malloc(size);
    if (is_kind("managed"))
        CHECK(alloc_managed(&address, size));
    else
        address = is_kind("pooled")   ? pool_block(size, NULL)
                  : is_kind("mapped") ? mapped_block(size)
                                      : device_block(size);
    return (uint32_t *)address;
}

static inline void free_block(uint32_t *block, size_t size) {
    CHECK(cuCtxSynchronize());
    if (is_kind("heap"))
        free(block);
    else if (is_kind("mapped"))
        free_mapped_block(ADDRESS(block), size);
    else
        CHECK(cuMemFree_v2(ADDRESS(block)));
}

/* A block that a kernel has filled, so it is on the card. */
static inline uint32_t *block_on_card(size_t size, uint32_t seed) {
    uint32_t *block = new_block(size);
    gpu_fill(ADDRESS(block), size, seed, NULL);
    CHECK(cuCtxSynchronize());
    return block;
}

static inline void slow_add(uint32_t *block, size_t size, uint32_t amount, CUstream stream) {
    CHECK(LAUNCH("slow_add", stream, &block, &(uint64_t){WORDS(size)}, &amount, &(uint32_t){50}));
}

/* So many launches that the CPU's next use starts a new, long round. */
static inline void keep_gpu_busy(uint32_t *block) {
    for (int i = 0; i < LONG_ROUND; i++)
        gpu_add(ADDRESS(block), sizeof *block, 0, NULL);
}

/* The driver's own function, past the shim. */
static inline void *unhooked_symbol(const char *name) {
    __typeof__(dlsym) *look_up =
        dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5") ?: dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.17");
    void *function = look_up(dlopen("libcuda.so.1", RTLD_LAZY), name);
    EXPECT(function != NULL);
    return function;
}

/* Whether the driver has a mapping there rather than the CPU's pages. */
static inline bool is_in_frame(const void *address) {
    __typeof__(cuMemGetAccess) *ask = unhooked_symbol("cuMemGetAccess");
    unsigned long long rights;
    return ask(&rights, (CUmemLocation[]){on_device(0)}, ADDRESS(address)) == CUDA_SUCCESS &&
           rights;
}
