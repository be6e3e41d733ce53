#include "tests/drivers/cuda/devices.h"

#include <stdio.h>

#include "tests/drivers/cuda/numa.h"
#include "tests/drivers/cuda/settings.h"

int device_count;
struct usage usage;

static int physical[MAX_DEVICES];

CUresult devices_discover(void) {
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    unsigned seen = 0;
    for (device_count = 0; !list && device_count < (int)settings.gpus; device_count++)
        physical[device_count] = device_count;
    /* The list ends at its first bad entry. A UUID is written GPU-0000000N-... */
    while (list) {
        char *end;
        bool uuid = !strncmp(list, "GPU-", 4);
        size_t gpu = strtoul(uuid ? list + 4 : list, &end, 10);
        if (end == list || gpu >= settings.gpus || (!uuid && *end && *end != ','))
            break;
        REQUIRE(!(seen & 1U << gpu), INVALID_DEVICE);
        seen |= 1U << gpu;
        physical[device_count++] = (int)gpu;
        list = strchr(end, ',');
        if (list)
            list++;
    }
    return device_count ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult device_check(int device) {
    return device >= 0 && device < device_count ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

static enum platform platform_of(int device) {
    return settings.platforms[physical[device]];
}

bool device_has_managed(int device) {
    return platform_of(device) != NO_MANAGED;
}

bool device_has_concurrent_access(int device) {
    return device_has_managed(device) && platform_of(device) != NO_CONCURRENT;
}

bool device_reaches_pageable(int device) {
    return platform_of(device) == HMM || platform_of(device) == GRACE_HOPPER;
}

CUresult do_cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    TRY(device_check(device));
    bool coherent = platform_of(device) == GRACE_HOPPER;
    bool pins = !(settings.lacks & LACKS_PIN_IN_PLACE), vmm = !(settings.lacks & LACKS_VMM);
    bool host_vmm = vmm && !(settings.lacks & LACKS_HOST_VMM);
    bool pools = !(settings.lacks & LACKS_POOLS);
    const int values[148] = {
        [1] = 1024,                    /* threads in a block */
        [10] = 32,                     /* warp size */
        [11] = INT32_MAX,              /* largest pitch */
        [14] = 512,                    /* texture alignment */
        [16] = 4,                      /* multiprocessors */
        [19] = 1,                      /* maps host memory */
        [20] = 3 * settings.exclusive, /* compute mode */
        [33] = 1 + physical[device],   /* PCI bus */
        [40] = 2,                      /* copy engines */
        [41] = 1,                      /* unified addressing */
        [51] = 32,                     /* texture pitch alignment */
        [75] = 9,                      /* compute capability */
        [CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY] = device_has_managed(device),
        [86] = coherent, /* host native atomics */
        [CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS] = device_reaches_pageable(device),
        [CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS] = device_has_concurrent_access(device),
        [91] = pins,      /* registered memory keeps its address */
        [95] = 1,         /* cooperative launch */
        [99] = pins,      /* host register */
        [100] = coherent, /* host page tables */
        [101] = coherent, /* direct managed access from the host */
        [102] = vmm,
        [103] = vmm,  /* export as a file descriptor */
        [110] = vmm,  /* RDMA on virtual memory */
        [113] = pins, /* read-only register */
        [115] = pools,
        [116] = 1,     /* RDMA */
        [119] = pools, /* pool handle types */
        [124] = 1,     /* dma-buf */
        [134] = settings.gpu_node,
        [136] = !(settings.lacks & LACKS_DECOMPRESSION),
        [141] = host_vmm, /* on a NUMA node */
        [142] = pools,    /* pools on a NUMA node */
        [144] = pools,    /* pools on the host */
        [145] = host_vmm,
    };
    int newest = driver_version >= 13000   ? 147
                 : driver_version >= 12090 ? 143
                 : driver_version >= 12080 ? 140
                 : driver_version >= 12020 ? 134
                 : driver_version >= 11080 ? 124
                                           : 115;
    REQUIRE(attribute >= 1 && attribute <= newest, INVALID_VALUE);
    return GIVE(value, values[attribute]);
}

CUresult do_cuDeviceGetName(char *name, int size, CUdevice device) {
    TRY(device_check(device));
    REQUIRE(name && size > 0, INVALID_VALUE);
    snprintf(name, (size_t)size, "%s %d", settings.name, physical[device]);
    return CUDA_SUCCESS;
}

CUresult do_cuDeviceGetUuid(CUuuid *id, CUdevice device) {
    TRY(device_check(device));
    return GIVE(id, ((CUuuid){.bytes[3] = (char)physical[device]}));
}

CUresult memory_charge(int device, size_t size) {
    bool host = device == CU_DEVICE_CPU;
    size_t *used = host ? &usage.host : &usage.device[device];
    size_t *peak = host ? &usage.peak_host : &usage.peak_device;
    REQUIRE(size <= (host ? settings.host_size : settings.card_size) - *used, OUT_OF_MEMORY);
    *used += size;
    if (*used > *peak)
        *peak = *used;
    return CUDA_SUCCESS;
}

void memory_refund(int device, size_t size) {
    *(device == CU_DEVICE_CPU ? &usage.host : &usage.device[device]) -= size;
}

CUmemLocation location_of(int device) {
    if (device == CU_DEVICE_CPU)
        return (CUmemLocation){CU_MEM_LOCATION_TYPE_HOST, 0};
    return (CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, device};
}

int location_device(CUmemLocation location) {
    if (location.type == CU_MEM_LOCATION_TYPE_DEVICE)
        return location.id;
    bool host = location.type >= CU_MEM_LOCATION_TYPE_HOST &&
                location.type <= CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT;
    return host ? CU_DEVICE_CPU : CU_DEVICE_INVALID;
}

CUresult location_check(CUmemLocation location) {
    if (location.type == CU_MEM_LOCATION_TYPE_DEVICE)
        return device_check(location.id);
    REQUIRE(location_device(location) == CU_DEVICE_CPU, INVALID_VALUE);
    return numa_check(location);
}

CUresult rights_check(const CUmemAccessDesc *rights, size_t count) {
    REQUIRE(rights && count, INVALID_VALUE);
    for (size_t i = 0; i < count; i++) {
        TRY(location_check(rights[i].location));
        REQUIRE(!rights[i].flags || rights[i].flags == CU_MEM_ACCESS_FLAGS_PROT_READ ||
                    rights[i].flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
                INVALID_VALUE);
    }
    return CUDA_SUCCESS;
}
