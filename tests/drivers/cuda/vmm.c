/* Virtual memory management. No call here waits for running work, and only a grant to the host
 * changes what the CPU has at an address. */
#include "tests/drivers/cuda/vmm.h"

#include <sys/mman.h>
#include <unistd.h>

#include "tests/drivers/cuda/devices.h"
#include "tests/drivers/cuda/handles.h"
#include "tests/drivers/cuda/numa.h"
#include "tests/drivers/cuda/pages.h"
#include "tests/drivers/cuda/regions.h"
#include "tests/drivers/cuda/reservations.h"
#include "tests/drivers/cuda/settings.h"
#include "tests/drivers/cuda/sharing.h"

struct physical {
    CUmemAllocationProp properties;
    size_t size, shared_offset;
    char *bytes;
    int device, references, mappings;
    int file;         /* of memory that can be exported, or -1 */
    bool is_imported; /* it takes nothing from this process's card or host */
};

static CUresult check_properties(const CUmemAllocationProp *properties) {
    REQUIRE(!(settings.lacks & LACKS_VMM), NOT_SUPPORTED);
    REQUIRE(properties && properties->type == CU_MEM_ALLOCATION_TYPE_PINNED, INVALID_VALUE);
    TRY(location_check(properties->location));
    int ways = properties->requestedHandleTypes;
    REQUIRE(!(ways & ~(CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR | CU_MEM_HANDLE_TYPE_FABRIC)),
            NOT_SUPPORTED);
    int type = properties->location.type;
    if (type == CU_MEM_LOCATION_TYPE_DEVICE)
        return CUDA_SUCCESS;
    REQUIRE(!(settings.lacks & LACKS_HOST_VMM), NOT_SUPPORTED);
    REQUIRE(!properties->allocFlags.gpuDirectRDMACapable, INVALID_VALUE);
    REQUIRE(type == CU_MEM_LOCATION_TYPE_HOST_NUMA ||
                (type == CU_MEM_LOCATION_TYPE_HOST && driver_version >= 13000 &&
                 !properties->requestedHandleTypes),
            INVALID_VALUE);
    return CUDA_SUCCESS;
}

CUresult do_cuMemGetAllocationGranularity(size_t *granularity,
                                          const CUmemAllocationProp *properties,
                                          CUmemAllocationGranularity_flags option) {
    TRY(check_properties(properties));
    REQUIRE(option == 0 || option == 1, INVALID_VALUE);
    return GIVE(granularity, GRANULE);
}

static size_t *tally_of(const struct physical *memory) {
    return memory->device == CU_DEVICE_CPU ? &usage.vmm_host : &usage.vmm_device;
}

CUresult do_cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                        const CUmemAllocationProp *properties, unsigned long long flags) {
    TRY(check_properties(properties));
    REQUIRE(handle && size && size % GRANULE == 0 && !flags, INVALID_VALUE);
    REQUIRE(settings.fabric || !(properties->requestedHandleTypes & CU_MEM_HANDLE_TYPE_FABRIC),
            NOT_PERMITTED);
    int device = location_device(properties->location);
    TRY(numa_charge(properties->location, size));
    if (memory_charge(device, size) != CUDA_SUCCESS) {
        numa_refund(properties->location, size);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    struct physical *memory = handle_new(HANDLE_PHYSICAL, sizeof *memory, NULL);
    *memory = (struct physical){
        .properties = *properties, .size = size, .device = device, .references = 1, .file = -1};
    if (properties->requestedHandleTypes) {
        memory->file = sharing_create((struct shareable){*properties, size});
        memory->bytes = sharing_map(memory->file, size, 0, PROT_READ | PROT_WRITE);
    } else if (device == CU_DEVICE_CPU) {
        memory->shared_offset = shared_pages_new(size);
        memory->bytes = shared_pages_map(memory->shared_offset, size, 0, PROT_READ | PROT_WRITE);
    } else {
        memory->bytes = pages_private(size);
    }
    pages_soil(memory->bytes, size);
    *tally_of(memory) += size;
    return GIVE(handle, (uintptr_t)memory);
}

static CUresult find_physical(CUmemGenericAllocationHandle handle, struct physical **memory) {
    *memory = (struct physical *)handle;
    REQUIRE(handle_is(HANDLE_PHYSICAL, *memory) && (*memory)->references, INVALID_VALUE);
    return CUDA_SUCCESS;
}

static void drop_if_unused(struct physical *memory) {
    if (memory->references || memory->mappings)
        return;
    munmap(memory->bytes, memory->size);
    if (memory->file >= 0)
        close(memory->file);
    else if (memory->device == CU_DEVICE_CPU)
        shared_pages_drop(memory->shared_offset, memory->size);
    *tally_of(memory) -= memory->size;
    if (!memory->is_imported) {
        memory_refund(memory->device, memory->size);
        numa_refund(memory->properties.location, memory->size);
    }
    handle_drop(memory);
}

CUresult do_cuMemRelease(CUmemGenericAllocationHandle handle) {
    struct physical *memory;
    TRY(find_physical(handle, &memory));
    memory->references--;
    drop_if_unused(memory);
    return CUDA_SUCCESS;
}

CUresult do_cuMemMap(CUdeviceptr address, size_t size, size_t offset,
                     CUmemGenericAllocationHandle handle, unsigned long long flags) {
    struct physical *memory;
    TRY(find_physical(handle, &memory));
    REQUIRE(size && !flags && (address | size) % GRANULE == 0, INVALID_VALUE);
    /* A handle is mapped whole or not at all. */
    REQUIRE(!offset && size == memory->size, NOT_SUPPORTED);
    REQUIRE(reservations_cover(address, size), INVALID_VALUE);
    REQUIRE(!region_overlapping(address, size), INVALID_VALUE);
    bool on_host = memory->device == CU_DEVICE_CPU;
    memory->mappings++;
    region_add((struct region){.base = address,
                               .size = size,
                               .kind = REGION_MAPPED,
                               .bytes = memory->bytes,
                               .on_host = on_host,
                               .device = on_host ? 0 : memory->device,
                               .flags = (unsigned)memory->properties.requestedHandleTypes,
                               .physical = memory});
    return CUDA_SUCCESS;
}

/* The range must be made of whole mappings, without a gap. */
static CUresult check_mappings(uintptr_t address, size_t size, bool only_host) {
    REQUIRE(size, INVALID_VALUE);
    for (size_t done = 0; done < size;) {
        const struct region *mapping = region_starting_at(address + done);
        REQUIRE(mapping && mapping->physical && mapping->size <= size - done, INVALID_VALUE);
        REQUIRE(mapping->on_host || !only_host, NOT_SUPPORTED);
        done += mapping->size;
    }
    return CUDA_SUCCESS;
}

CUresult do_cuMemUnmap(CUdeviceptr address, size_t size) {
    TRY(check_mappings(address, size, false));
    for (size_t done = 0; done < size;) {
        struct region *mapping = region_at(address + done);
        done += mapping->size;
        if (mapping->mapped_for_cpu)
            pages_cover(mapping->base, mapping->size);
        mapping->physical->mappings--;
        drop_if_unused(mapping->physical);
        region_remove(mapping);
    }
    return CUDA_SUCCESS;
}

static void grant(struct region *mapping, CUmemAccessDesc right) {
    if (right.location.type == CU_MEM_LOCATION_TYPE_DEVICE) {
        mapping->rights[right.location.id] = (unsigned char)right.flags;
        return;
    }
    _Static_assert(CU_MEM_ACCESS_FLAGS_PROT_READWRITE == (PROT_READ | PROT_WRITE), "same bits");
    mapping->mapped_for_cpu = true;
    mapping->host_rights = (unsigned char)right.flags;
    const struct physical *memory = mapping->physical;
    if (memory->file >= 0)
        sharing_map(memory->file, mapping->size, mapping->base, right.flags);
    else
        shared_pages_map(memory->shared_offset, mapping->size, mapping->base, right.flags);
}

CUresult do_cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc *rights,
                           size_t count) {
    TRY(rights_check(rights, count));
    for (size_t i = 0; i < count; i++)
        TRY(check_mappings(address, size, rights[i].location.type != CU_MEM_LOCATION_TYPE_DEVICE));
    for (size_t done = 0; done < size;) {
        struct region *mapping = region_at(address + done);
        for (size_t i = 0; i < count; i++)
            grant(mapping, rights[i]);
        done += mapping->size;
    }
    return CUDA_SUCCESS;
}

CUresult do_cuMemGetAccess(unsigned long long *flags, const CUmemLocation *location,
                           CUdeviceptr address) {
    const struct region *mapping = region_at(address);
    REQUIRE(location && mapping, INVALID_VALUE);
    TRY(location_check(*location));
    if (!mapping->physical)
        return GIVE(flags, 0);
    int device = location_device(*location);
    return GIVE(flags, device == CU_DEVICE_CPU ? mapping->host_rights : mapping->rights[device]);
}

CUresult do_cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address) {
    const struct region *mapping = region_at((uintptr_t)address);
    REQUIRE(handle && mapping && mapping->physical, INVALID_VALUE);
    mapping->physical->references++;
    return GIVE(handle, (uintptr_t)mapping->physical);
}

CUresult do_cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp *properties,
                                                   CUmemGenericAllocationHandle handle) {
    struct physical *memory;
    TRY(find_physical(handle, &memory));
    return GIVE(properties, memory->properties);
}

CUresult do_cuMemExportToShareableHandle(void *shared, CUmemGenericAllocationHandle handle,
                                         CUmemAllocationHandleType type, unsigned long long flags) {
    struct physical *memory;
    TRY(find_physical(handle, &memory));
    REQUIRE(!flags && __builtin_popcount((unsigned)type) == 1 &&
                type & memory->properties.requestedHandleTypes,
            INVALID_VALUE);
    return sharing_export(memory->file, shared, type);
}

CUresult do_cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *shared,
                                           CUmemAllocationHandleType type) {
    struct shareable found;
    int file;
    REQUIRE(handle, INVALID_VALUE);
    TRY(sharing_import(shared, type, &found, &file));
    struct physical *memory = handle_new(HANDLE_PHYSICAL, sizeof *memory, NULL);
    *memory = (struct physical){.properties = found.properties,
                                .size = found.size,
                                .bytes = sharing_map(file, found.size, 0, PROT_READ | PROT_WRITE),
                                .device = location_device(found.properties.location),
                                .references = 1,
                                .file = file,
                                .is_imported = true};
    *tally_of(memory) += found.size;
    return GIVE(handle, (uintptr_t)memory);
}

bool vmm_is_rdma_capable(const struct physical *memory) {
    return memory->properties.allocFlags.gpuDirectRDMACapable;
}

static CUresult check_binding(const struct physical *memory, size_t offset, size_t size) {
    REQUIRE(memory->device != CU_DEVICE_CPU && memory->properties.requestedHandleTypes &&
                offset + size <= memory->size,
            INVALID_VALUE);
    return CUDA_SUCCESS;
}

CUresult vmm_bind_handle(CUmemGenericAllocationHandle handle, size_t offset, size_t size) {
    struct physical *memory;
    return find_physical(handle, &memory) ?: check_binding(memory, offset, size);
}

CUresult vmm_bind_address(CUdeviceptr address, size_t size) {
    const struct region *mapping = region_at(address);
    REQUIRE(mapping && mapping->physical, INVALID_VALUE);
    return check_binding(mapping->physical, address - mapping->base, size);
}
