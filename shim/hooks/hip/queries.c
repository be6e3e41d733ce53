/* Questions about memory, whose answers routing would otherwise change. */
#include "shim/routing/queries.h"

#include "shim/gpu/hip/pinning.h"
#include "shim/hooks/hip/hooks.h"
#include "shim/routing/registrations.h"

enum { CURRENT_DEVICE = -1 };

#define BEYOND_RUNTIMES_IDS (1U << 31)

static int advertise(int status, int device, size_t *unused, void *total) {
    struct scope scope = scope_enter();
    struct gpu_context context = {&hip_vendor, device, NULL};
    if (status == GPU_OK &&
        (device != CURRENT_DEVICE || hip_vendor.locate(NULL, &context) == GPU_OK))
        queries_advertise(&context, unused, total);
    scope_leave(scope);
    return status;
}

ROUTING_HOOK(hipMemGetInfo, (size_t * unused, size_t *total), (unused, total),
             advertise(real(unused, total), CURRENT_DEVICE, unused, total))
ROUTING_HOOK(hipDeviceTotalMem, (size_t * total, int device), (total, device),
             advertise(real(total, device), device, NULL, total))

#define PROPERTIES_HOOK(name, offset)                                                              \
    ROUTING_HOOK(name, (void *properties, int device), (properties, device),                       \
                 advertise(real(properties, device), device, NULL, (char *)properties + (offset)))

PROPERTIES_HOOK(hipGetDeviceProperties, HIP_5_TOTAL_MEMORY_OFFSET)
PROPERTIES_HOOK(hipGetDevicePropertiesR0000, HIP_5_TOTAL_MEMORY_OFFSET)
PROPERTIES_HOOK(hipGetDevicePropertiesR0600, HIP_TOTAL_MEMORY_OFFSET)

void *hip_as_program_sees(const void *pointer) {
    uintptr_t address = (uintptr_t)pointer;
    bool is_unknown = hip_pins_by_advice() && reach_covers(address, NULL);
    return (void *)(is_unknown ? address : queries_as_program_sees(address));
}

HIP_HOOK(hipMemGetAddressRange, (void **base, size_t *size, void *pointer)) {
    PASS_UNLESS_ROUTING(hipMemGetAddressRange, (base, size, pointer));
    struct block block;
    if (!queries_routed_block((uintptr_t)pointer, &block))
        return real(base, size, hip_as_program_sees(pointer));
    if (base)
        *base = (void *)block.range.base;
    if (size)
        *size = block_visible_size(&block);
    return hip_error_conclude(GPU_OK);
}

static void *hidden_if_reached(const void *pointer) {
    return reach_covers((uintptr_t)pointer, NULL) ? hip_as_program_sees(pointer) : (void *)pointer;
}

static void amend(const struct block *block, const void *pointer, int attribute, void *value) {
    bool as_device = queries_poses_as_device(block);
    bool as_registered = block_is_heap(block) && registrations_find((uintptr_t)pointer, NULL);
    if (attribute == HIP_POINTER_RANGE_START)
        *(uintptr_t *)value = block->range.base;
    else if (attribute == HIP_POINTER_RANGE_SIZE && block_visible_size(block) <= UINT32_MAX)
        *(uint32_t *)value =
            (uint32_t)block_visible_size(block); /* older runtimes write only this much */
    else if (attribute == HIP_POINTER_BUFFER_ID)
        *(uint32_t *)value = BEYOND_RUNTIMES_IDS | (uint32_t)block->serial; /* likewise */
    else if (attribute == HIP_POINTER_MEMORY_TYPE && as_device)
        *(int *)value = hip_is_rocm_5() ? HIP_5_MEMORY_DEVICE : HIP_MEMORY_DEVICE;
    else if (attribute == HIP_POINTER_MEMORY_TYPE && as_registered)
        *(int *)value = hip_is_rocm_5() ? HIP_5_MEMORY_HOST : HIP_MEMORY_HOST;
    else if (attribute == HIP_POINTER_IS_MANAGED && (as_device || as_registered))
        *(bool *)value = false; /* likewise */
    else if (attribute == HIP_POINTER_HOST_POINTER && as_device)
        *(void **)value = NULL;
}

static int amend_all(int status, const void *pointer, unsigned count, const int *attributes,
                     void *const *values) {
    struct block block;
    if (status == GPU_OK && queries_routed_block((uintptr_t)pointer, &block)) {
        for (unsigned i = 0; i < count; i++)
            amend(&block, pointer, attributes[i], values[i]);
    }
    return status;
}

ROUTING_HOOK(hipPointerGetAttribute, (void *value, int attribute, void *pointer),
             (value, attribute, pointer),
             amend_all(real(value, attribute, hidden_if_reached(pointer)), pointer, 1, &attribute,
                       &value))

ROUTING_HOOK(hipDrvPointerGetAttributes,
             (unsigned count, int *attributes, void **values, void *pointer),
             (count, attributes, values, pointer),
             amend_all(real(count, attributes, values, hidden_if_reached(pointer)), pointer, count,
                       attributes, values))

HIP_HOOK(hipPointerGetAttributes, (struct hip_pointer_attributes * all, const void *pointer)) {
    PASS_UNLESS_ROUTING(hipPointerGetAttributes, (all, pointer));
    static const int attributes[] = {HIP_POINTER_MEMORY_TYPE, HIP_POINTER_IS_MANAGED,
                                     HIP_POINTER_HOST_POINTER};
    int status = real(all, hidden_if_reached(pointer));
    return all ? amend_all(status, pointer, 3, attributes,
                           (void *[]){&all->type, &all->is_managed, &all->on_host})
               : status;
}

ROUTING_HOOK(hipIpcGetMemHandle, (void *handle, void *pointer), (handle, pointer),
             queries_refuses_export((uintptr_t)pointer) ? hip_error_conclude(GPU_INVALID_VALUE)
                                                        : real(handle, pointer))
