/* Host registration, of memory that the shim may have pinned already. */
#include "shim/faults/own_memory.h"
#include "shim/hooks/cuda/hooks.h"
#include "shim/routing/pinned_copies.h"
#include "shim/routing/queries.h"
#include "shim/routing/registrations.h"

static int add(int (*real)(void *, size_t, unsigned), void *pointer, size_t size, unsigned flags) {
    int status;
    return registrations_add((uintptr_t)pointer, size, flags, &status)
               ? status
               : registrations_note_added(
                     (uintptr_t)pointer, own_memory_add(real(pointer, size, flags), pointer, size));
}

ROUTING_HOOK(cuMemHostRegister, (void *pointer, size_t size, unsigned flags),
             (pointer, size, flags), add(real, pointer, size, flags))
ROUTING_HOOK(cuMemHostRegister_v2, (void *pointer, size_t size, unsigned flags),
             (pointer, size, flags), add(real, pointer, size, flags))

CUDA_HOOK(cuMemHostUnregister, (void *pointer)) {
    PASS_UNLESS_ROUTING(cuMemHostUnregister, (pointer));
    pinned_copies_await(own_memory_at(pointer));
    int status;
    if (!registrations_remove((uintptr_t)pointer, &status) && (status = real(pointer)) == GPU_OK)
        registrations_note_removed((uintptr_t)pointer);
    return fault_checked(own_memory_remove(status, pointer));
}

static void *as_program_sees(void *pointer) {
    return (void *)queries_as_program_sees((uintptr_t)pointer);
}

/* To the driver, a paged block is host memory whenever it is evicted. It refuses these questions
 * for device memory, except for the program's own mappings. */
static int ask_about_device_block(const struct block *block, void *pointer, int (*call)(void *),
                                  void *question) {
    return block->intent.source == SOURCE_VMM
               ? queries_ask_driver(block, (uintptr_t)pointer, call, question)
               : GPU_INVALID_VALUE;
}

static bool is_device_memory(void *pointer, struct block *block) {
    return queries_routed_block((uintptr_t)pointer, block) && queries_poses_as_device(block);
}

struct address_question {
    int (*real)(cuda_address *, void *, unsigned);
    cuda_address *address;
    void *pointer;
    unsigned flags;
};

static int ask_for_address(void *argument) {
    const struct address_question *it = argument;
    return it->real(it->address, it->pointer, it->flags);
}

CUDA_HOOK(cuMemHostGetDevicePointer_v2, (cuda_address * address, void *pointer, unsigned flags)) {
    PASS_UNLESS_ROUTING(cuMemHostGetDevicePointer_v2, (address, pointer, flags));
    struct block block;
    if (is_device_memory(pointer, &block))
        return ask_about_device_block(&block, pointer, ask_for_address,
                                      &(struct address_question){real, address, pointer, flags});
    if (!address || flags || !registrations_find((uintptr_t)pointer, NULL))
        return real(address, as_program_sees(pointer), flags);
    *address = (uintptr_t)pointer;
    return GPU_OK;
}

struct flags_question {
    int (*real)(unsigned *, void *);
    unsigned *flags;
    void *pointer;
};

static int ask_for_flags(void *argument) {
    const struct flags_question *it = argument;
    return it->real(it->flags, it->pointer);
}

CUDA_HOOK(cuMemHostGetFlags, (unsigned *flags, void *pointer)) {
    PASS_UNLESS_ROUTING(cuMemHostGetFlags, (flags, pointer));
    struct block block;
    if (is_device_memory(pointer, &block))
        return ask_about_device_block(&block, pointer, ask_for_flags,
                                      &(struct flags_question){real, flags, pointer});
    if (flags && registrations_find((uintptr_t)pointer, flags))
        return GPU_OK;
    return fault_checked(real(flags, as_program_sees(pointer)));
}
