#include "tests/drivers/cuda/access.h"

#include "tests/drivers/cuda/call.h"
#include "tests/drivers/cuda/contexts.h"
#include "tests/drivers/cuda/devices.h"
#include "tests/drivers/cuda/journal.h"
#include "tests/drivers/cuda/pages.h"
#include "tests/drivers/cuda/pools.h"
#include "tests/drivers/cuda/registration.h"

enum {
    SPAN = 4096,
    READ = CU_MEM_ACCESS_FLAGS_PROT_READ,
    WRITE = CU_MEM_ACCESS_FLAGS_PROT_READWRITE
};

static unsigned registered_rights(const struct work *work, struct region *region) {
    if (region->checked_for_work != work->serial)
        registration_is_intact(region);
    region->checked_for_work = work->serial;
    bool shared = region->flags & CU_MEMHOSTREGISTER_PORTABLE || region->context == work->context;
    if (work->type != CU_GRAPH_NODE_TYPE_KERNEL || device_reaches_pageable(work->context->device))
        shared = true;
    if (region->lost || !shared)
        return 0;
    return region->flags & CU_MEMHOSTREGISTER_READ_ONLY ? READ : WRITE;
}

static unsigned anyones_rights(const struct region *mapping) {
    unsigned rights = mapping->host_rights;
    for (int device = 0; device < device_count; device++)
        rights |= mapping->rights[device];
    return rights;
}

/* Copies also reach the memory of other devices and contexts. */
static unsigned rights_to(const struct work *work, struct region *region) {
    bool is_copy = work->type != CU_GRAPH_NODE_TYPE_KERNEL;
    int device = work->context->device;
    switch (region->kind) {
    case REGION_DEVICE:
        return is_copy || context_reaches(work->context, region->context) ? WRITE : 0;
    case REGION_MANAGED:
        return !region->dormant && device_has_managed(device) ? WRITE : 0;
    case REGION_REGISTERED:
        return registered_rights(work, region);
    case REGION_POOL:
        return region->dormant ? 0 : is_copy ? WRITE : region->pool->rights[device];
    case REGION_MAPPED:
        return is_copy ? anyones_rights(region) : region->rights[device];
    default:
        return WRITE;
    }
}

static void *fault(const struct work *work, uintptr_t address, CUresult error) {
    journal("fault in=%s address=%#lx -> %d",
            work->type == CU_GRAPH_NODE_TYPE_KERNEL ? "kernel" : "transfer", address, error);
    sticky_error = error;
    return NULL;
}

/* Shortens `size` to what one translation covers. */
static char *translate(const struct work *work, uintptr_t address, size_t *size, unsigned wanted) {
    if (sticky_error)
        return NULL;
    *size = smaller(*size, SPAN - address % SPAN);
    struct region *region = region_at(address);
    if (region) {
        *size = smaller(*size, region->base + region->size - address);
        if ((rights_to(work, region) & wanted) == wanted)
            return region->bytes + (address - region->base);
    } else if (work->type == CU_GRAPH_NODE_TYPE_MEMCPY ||
               device_reaches_pageable(work->context->device)) {
        if (page_is_readable(address))
            return (char *)address;
    }
    return fault(work, address, CUDA_ERROR_ILLEGAL_ADDRESS);
}

static bool transfer(const struct work *work, uintptr_t address, char *buffer, size_t size,
                     unsigned wanted) {
    for (size_t done = 0, span; done < size; done += span) {
        span = size - done;
        driver_lock();
        char *bytes = translate(work, address + done, &span, wanted);
        if (bytes && wanted == WRITE)
            memcpy(bytes, buffer + done, span);
        else if (bytes)
            memcpy(buffer + done, bytes, span);
        driver_unlock();
        if (!bytes)
            return false;
    }
    return true;
}

bool gpu_read(const struct work *work, uintptr_t address, void *to, size_t size) {
    return transfer(work, address, to, size, READ);
}

bool gpu_write(const struct work *work, uintptr_t address, const void *from, size_t size) {
    return transfer(work, address, (char *)from, size, WRITE);
}

bool gpu_atomic_add(const struct work *work, uintptr_t address, uint64_t amount, size_t size) {
    size_t span = size;
    driver_lock();
    void *bytes = address % size ? fault(work, address, CUDA_ERROR_MISALIGNED_ADDRESS)
                                 : translate(work, address, &span, WRITE);
    if (bytes && span < size)
        bytes = fault(work, address + span, CUDA_ERROR_ILLEGAL_ADDRESS);
    if (bytes && size == sizeof(uint32_t))
        __atomic_fetch_add((uint32_t *)bytes, (uint32_t)amount, __ATOMIC_SEQ_CST);
    else if (bytes)
        __atomic_fetch_add((uint64_t *)bytes, amount, __ATOMIC_SEQ_CST);
    driver_unlock();
    return bytes;
}
