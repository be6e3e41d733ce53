/* Host registration, of memory that the shim may have pinned already. */
#include "shim/gpu/hip/pinning.h"
#include "shim/hooks/hip/hooks.h"
#include "shim/routing/queries.h"
#include "shim/routing/registrations.h"

/* The runtime knows nothing of a pin by advice, so the program's registration must reach it. */
static bool is_runtimes_business(const void *pointer) {
    struct block block;
    return hip_pins_by_advice() &&
           !(registry_lookup((uintptr_t)pointer, &block) && block.backing == BACKING_MANAGED);
}

HIP_HOOK(hipHostRegister, (void *pointer, size_t size, unsigned flags)) {
    PASS_UNLESS_ROUTING(hipHostRegister, (pointer, size, flags));
    int status;
    bool is_ours = !is_runtimes_business(pointer) &&
                   registrations_add((uintptr_t)pointer, size, flags, &status);
    return is_ours ? hip_error_conclude(status)
                   : registrations_note_added((uintptr_t)pointer, real(pointer, size, flags));
}

HIP_HOOK(hipHostUnregister, (void *pointer)) {
    PASS_UNLESS_ROUTING(hipHostUnregister, (pointer));
    int status;
    if (!is_runtimes_business(pointer) && registrations_remove((uintptr_t)pointer, &status))
        return hip_error_conclude(status);
    if ((status = real(pointer)) == GPU_OK)
        registrations_note_removed((uintptr_t)pointer);
    return status;
}

HIP_HOOK(hipHostGetDevicePointer, (void **on_device, void *pointer, unsigned flags)) {
    PASS_UNLESS_ROUTING(hipHostGetDevicePointer, (on_device, pointer, flags));
    if (!on_device || !registrations_find((uintptr_t)pointer, NULL))
        return real(on_device, hip_as_program_sees(pointer), flags);
    *on_device = pointer;
    return hip_error_conclude(GPU_OK);
}
