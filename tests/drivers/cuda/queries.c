/* Questions about memory and pointers. */
#include "tests/drivers/cuda/contexts.h"
#include "tests/drivers/cuda/devices.h"
#include "tests/drivers/cuda/pages.h"
#include "tests/drivers/cuda/regions.h"
#include "tests/drivers/cuda/reservations.h"
#include "tests/drivers/cuda/settings.h"
#include "tests/drivers/cuda/vmm.h"

CUresult do_cuMemGetInfo_v2(size_t *available, size_t *total) {
    if (available)
        *available = settings.card_size - usage.device[context_device()];
    if (total)
        *total = settings.card_size;
    return CUDA_SUCCESS;
}

CUresult do_cuMemGetInfo(unsigned *available, unsigned *total) {
    TRY(GIVE(available, narrow(settings.card_size - usage.device[context_device()])));
    return GIVE(total, narrow(settings.card_size));
}

CUresult do_cuMemGetAddressRange_v2(CUdeviceptr *base, size_t *size, CUdeviceptr address) {
    const struct region *region = region_at(address);
    /* It is promised for none of the kinds that are left out. */
    REQUIRE(region && (region->kind == REGION_DEVICE || region->kind == REGION_POOL ||
                       region->kind == REGION_MAPPED),
            NOT_FOUND);
    if (base)
        *base = region->base;
    if (size)
        *size = region->size;
    return CUDA_SUCCESS;
}

CUresult do_cuMemHostGetDevicePointer_v2(CUdeviceptr *address, void *host, unsigned flags) {
    const struct region *region = region_at((uintptr_t)host);
    REQUIRE(!flags && region && (region->on_host || region->physical), INVALID_VALUE);
    return GIVE(address, (uintptr_t)host);
}

CUresult do_cuMemHostGetFlags(unsigned *flags, void *host) {
    const struct region *region = region_at((uintptr_t)host);
    REQUIRE(region && (region->on_host || region->physical), INVALID_VALUE);
    return GIVE(flags, (region->physical ? 0 : region->flags) | CU_MEMHOSTALLOC_DEVICEMAP);
}

static bool is_rdma_capable(const struct region *region) {
    return region->physical ? vmm_is_rdma_capable(region->physical)
                            : region->size && region->kind == REGION_DEVICE;
}

static bool is_pooled_on_card(const struct region *region) {
    return region->kind == REGION_POOL && !region->on_host;
}

CUresult do_cuMemGetHandleForAddressRange(void *shared, CUdeviceptr address, size_t size, int type,
                                          unsigned long long flags) {
    REQUIRE(type == CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD && !flags && size &&
                (address | size) % page_size() == 0,
            INVALID_VALUE);
    for (CUdeviceptr end = address + size; address < end;) {
        const struct region *region = region_at(address);
        REQUIRE(region && (is_rdma_capable(region) ||
                           (is_pooled_on_card(region) && region->size >= GRANULE)),
                INVALID_VALUE);
        address = round_up(region->base + region->size, page_size());
    }
    return export_descriptor(shared);
}

/* No header says how wide a boolean is, and callers pass as little as this. */
static CUresult give_8(void *out, bool value) {
    memcpy(out, &value, sizeof value);
    return CUDA_SUCCESS;
}

static CUresult give_32(void *out, uint32_t value) {
    memcpy(out, &value, sizeof value);
    return CUDA_SUCCESS;
}

static CUresult give_64(void *out, uint64_t value) {
    memcpy(out, &value, sizeof value);
    return CUDA_SUCCESS;
}

static bool cpu_reaches(const struct region *region) {
    return region->kind == REGION_MAPPED ? region->host_rights
                                         : region->on_host || region->kind == REGION_MANAGED;
}

/* An unknown pointer is described by an empty region. */
static CUresult describe(void *value, int attribute, const struct region *region,
                         CUdeviceptr address) {
    bool known = region->size, plain = known && region->kind == REGION_DEVICE;
    uintptr_t start = region->base, mapping = region->base / GRANULE * GRANULE;
    size_t size = region->size;
    if (region->physical)
        reservations_find(address, &start, &size);
    REQUIRE(value, INVALID_VALUE);
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        return give_64(value, (uintptr_t)region->context);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return give_32(value, region->on_host ? CU_MEMORYTYPE_HOST : known * CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        return give_64(value, known ? address : 0);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        return give_64(value, cpu_reaches(region) ? address : 0);
    case CU_POINTER_ATTRIBUTE_P2P_TOKENS:
        REQUIRE(is_rdma_capable(region) || is_pooled_on_card(region), INVALID_VALUE);
        return give_64(value, 0) ?: give_32((char *)value + 8, 0);
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
        return give_8(value, region->sync_memops);
    case CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID:
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
        return give_64(value, region->id);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        return give_32(value, region->kind == REGION_MANAGED);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        return give_32(value, (uint32_t)region->device);
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
        return give_32(value, plain);
    case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE:
        return give_8(value, is_rdma_capable(region));
    case CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE:
        REQUIRE(driver_version >= 12080, INVALID_VALUE);
        return give_8(value, plain);
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR:
        return give_64(value, mapping);
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE:
        return give_64(value, round_up(region->base + region->size, GRANULE) - mapping);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        return known ? give_64(value, start) : CUDA_SUCCESS;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        return known ? give_64(value, size) : CUDA_SUCCESS;
    case CU_POINTER_ATTRIBUTE_MAPPED:
        return give_32(value, known);
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES:
        return give_64(value, region->physical || region->pool ? region->flags : 0);
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS:
        return give_32(value, known * CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        return give_64(value, (uintptr_t)region->pool);
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult do_cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address) {
    struct region *region = region_at(address);
    REQUIRE(region, INVALID_VALUE);
    REQUIRE(attribute != CU_POINTER_ATTRIBUTE_HOST_POINTER || cpu_reaches(region), INVALID_VALUE);
    TRY(describe(value, attribute, region, address));
    region->sync_memops |= attribute == CU_POINTER_ATTRIBUTE_P2P_TOKENS;
    return CUDA_SUCCESS;
}

CUresult do_cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values,
                                   CUdeviceptr address) {
    static const struct region unknown = {.device = CU_DEVICE_INVALID};
    REQUIRE(count && attributes && values, INVALID_VALUE);
    for (unsigned i = 0; i < count; i++) {
        /* It is promised only for the other form. */
        REQUIRE(attributes[i] != CU_POINTER_ATTRIBUTE_ACCESS_FLAGS, INVALID_VALUE);
        TRY(describe(values[i], attributes[i], region_at(address) ?: &unknown, address));
    }
    return CUDA_SUCCESS;
}

CUresult do_cuPointerSetAttribute(const void *value, CUpointer_attribute attribute,
                                  CUdeviceptr address) {
    struct region *region = region_at(address);
    REQUIRE(value && region && attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, INVALID_VALUE);
    REQUIRE(region->kind != REGION_MAPPED, NOT_SUPPORTED);
    region->sync_memops = *(const unsigned *)value != 0;
    return CUDA_SUCCESS;
}
