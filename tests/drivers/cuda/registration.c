#include "tests/drivers/cuda/registration.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/drivers/cuda/contexts.h"
#include "tests/drivers/cuda/devices.h"
#include "tests/drivers/cuda/journal.h"
#include "tests/drivers/cuda/pages.h"
#include "tests/drivers/cuda/settings.h"
#include "tests/drivers/cuda/streams.h"

/* A lock on one page marks the mapping: a new mapping at the same address does not have it.
 * These are raw system calls because sanitizers turn mlock into nothing. */
static uintptr_t mark_mapping(uintptr_t address, size_t size) {
    uintptr_t page = round_up(address, page_size());
    bool whole = page + page_size() <= address + size;
    return whole && syscall(SYS_mlock, page, page_size()) == 0 ? page : 0;
}

static bool is_marked(uintptr_t page) {
    return syscall(SYS_msync, page, page_size(), MS_INVALIDATE) != 0 && errno == EBUSY;
}

bool registration_is_intact(struct region *region) {
    if (!region->lost && (!pages_are_mapped(region->base, region->size) ||
                          (region->locked_page && !is_marked(region->locked_page)))) {
        region->lost = true;
        violation("%#lx was unmapped while registered", region->base);
    }
    return !region->lost;
}

void registration_drop(struct region *region) {
    if (registration_is_intact(region) && region->locked_page)
        syscall(SYS_munlock, region->locked_page, page_size());
    memory_refund(CU_DEVICE_CPU, region->size);
    region_remove(region);
}

CUresult do_cuMemHostRegister(void *address, size_t size, unsigned flags) {
    uintptr_t base = (uintptr_t)address;
    REQUIRE(!(settings.lacks & LACKS_PIN_IN_PLACE), NOT_SUPPORTED);
    REQUIRE(base && size && flags <= 15, INVALID_VALUE);
    struct region *other = region_overlapping(base, size);
    if (other && other->kind == REGION_REGISTERED) {
        registration_is_intact(other);
        return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    }
    REQUIRE(!other && pages_are_mapped(base, size), INVALID_VALUE);
    REQUIRE(page_is_readable(base) && page_is_readable(base + size - 1), INVALID_VALUE);
    TRY(memory_charge(CU_DEVICE_CPU, size));
    region_add((struct region){.base = base,
                               .size = size,
                               .kind = REGION_REGISTERED,
                               .bytes = address,
                               .on_host = true,
                               .flags = flags,
                               .device = context_device(),
                               .context = context_current(),
                               .locked_page = mark_mapping(base, size)});
    return CUDA_SUCCESS;
}

CUresult do_cuMemHostUnregister(void *address) {
    if (settings.host_free_waits)
        streams_drain(context_current());
    struct region *region = region_at((uintptr_t)address);
    REQUIRE(region, HOST_MEMORY_NOT_REGISTERED);
    REQUIRE(region->kind == REGION_REGISTERED && region->bytes == address, INVALID_VALUE);
    registration_drop(region);
    return CUDA_SUCCESS;
}
