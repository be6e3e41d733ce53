/* What the scenarios about paged and virtual memory share. */
#pragma once

#include "tests/programs/cuda/device_kit.h"

#define GRANULE (2 * MIB)

typedef CUmemGenericAllocationHandle Handle;

static inline int current_device(void) {
    CUdevice device;
    CHECK(cuCtxGetDevice(&device));
    return device;
}

static inline CUmemAllocationProp device_properties(void) {
    return (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = on_device(current_device())};
}

static inline Handle new_handle(size_t size) {
    Handle handle;
    CUmemAllocationProp properties = device_properties();
    CHECK(cuMemCreate(&handle, size, &properties, 0));
    return handle;
}

static inline CUdeviceptr reserve(size_t size) {
    CUdeviceptr address;
    CHECK(cuMemAddressReserve(&address, size, 0, 0, 0));
    return address;
}

static inline void grant(CUdeviceptr address, size_t size, int device, int flags) {
    CHECK(cuMemSetAccess(address, size, &(CUmemAccessDesc){on_device(device), flags}, 1));
}

static inline void map_at(CUdeviceptr address, size_t size, Handle handle) {
    CHECK(cuMemMap(address, size, 0, handle, 0));
    grant(address, size, current_device(), CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
}

/* One handle for each granule, as PyTorch's expandable segments have. */
static inline CUdeviceptr mapped_block(size_t size) {
    CUdeviceptr address = reserve(size);
    for (size_t done = 0; done < size; done += GRANULE) {
        Handle handle = new_handle(GRANULE);
        map_at(address + done, GRANULE, handle);
        CHECK(cuMemRelease(handle));
    }
    return address;
}

static inline void free_mapped_block(CUdeviceptr address, size_t size) {
    CHECK(cuCtxSynchronize());
    CHECK(cuMemUnmap(address, size));
    CHECK(cuMemAddressFree(address, size));
}

static inline uint64_t hash_words(uint64_t hash, const uint64_t *words, size_t count) {
    for (size_t i = 0; i < count; i++)
        hash = hash * 1099511628211 + words[i];
    return hash;
}

/* Blocks that are named in turn, so that a pager must keep moving them. Kernels touch only a few
 * words of each, as moving is what takes the time. */
enum { SAMPLE = 4096, MAX_CROWD = 64 };

struct crowd {
    size_t count;
    uint32_t sweeps;
    CUdeviceptr blocks[MAX_CROWD];
};

static inline void crowd_gather(struct crowd *crowd, size_t count, CUstream stream) {
    *crowd = (struct crowd){.count = count};
    for (size_t i = 0; i < count; i++) {
        crowd->blocks[i] = device_block(GRANULE);
        gpu_fill(crowd->blocks[i], SAMPLE, (uint32_t)i << 16, stream);
    }
}

static inline void crowd_sweep(struct crowd *crowd, unsigned times, CUstream stream) {
    for (size_t step = 0; step < times * crowd->count; step++)
        gpu_add(crowd->blocks[step % crowd->count], SAMPLE, 1, stream);
    crowd->sweeps += times;
}

static inline void crowd_check_and_free(const struct crowd *crowd) {
    for (size_t i = 0; i < crowd->count; i++) {
        EXPECT(gpu_holds(crowd->blocks[i], SAMPLE, ((uint32_t)i << 16) + crowd->sweeps));
        CHECK(cuMemFree_v2(crowd->blocks[i]));
    }
}
