/* PyTorch's tensors. Its caching allocator tells the profiler of each one, under the device's lock,
 * whether or not a profiler is running. */
#include "shim/base/loader.h"
#include "shim/base/log.h"
#include "shim/base/pages.h"
#include "shim/compat/hooks.h"
#include "shim/pager/pager.h"
#include "shim/placements/captures.h"
#include "shim/routing/process.h"

enum { DEVICE_TYPE_CUDA = 1 };

/* c10::Device */
struct torch_device {
    int8_t type, index;
};

static struct {
    _Atomic uint64_t allocated;
    atomic_bool is_distrusted;
} devices[GPU_MAX_DEVICES];

static atomic_bool has_custom_segments;

/* ROCm's allocator, and others that report to the profiler, are in other libraries. */
static bool is_caching_allocator(const void *caller, bool is_free) {
    static const void *_Atomic call_sites[2];
    struct loaded_object object;
    if (caller == call_sites[is_free])
        return true;
    if (!loader_object_at(caller, &object) ||
        !starts_with(file_name(object.path), "libc10_cuda.so"))
        return false;
    call_sites[is_free] = caller;
    return true;
}

static void distrust(int device, const char *why) {
    devices[device].is_distrusted = true;
    pager_distrust_tensors(device);
    log_warn_once("PyTorch's tensors cannot be followed, as %s. Results are not affected, but "
                  "freed memory is paged too, which is slower",
                  why);
}

/* With expandable segments a tensor spans several blocks. */
static void keep_blocks(uintptr_t address, size_t size) {
    for (uintptr_t at = address; at - address < size;
         at = round_down(at, PAGER_GRANULE) + PAGER_GRANULE)
        pager_keep_block(at);
}

static void take_notice(int device, uintptr_t address, int64_t change, uint64_t total) {
    if (has_custom_segments) {
        distrust(device, "a memory pool has an allocator of its own");
        return;
    }
    if (atomic_fetch_add(&devices[device].allocated, (uint64_t)change) + (uint64_t)change !=
        total) {
        distrust(device, "its allocator's notices do not add up to its total");
        return;
    }
    size_t size = change < 0 ? -(uint64_t)change : (uint64_t)change;
    /* A replay uses a graph's tensors again, with no notice. */
    if (captures_any())
        keep_blocks(address, size);
    if (change > 0)
        pager_tensor_allocated(address, size);
    else if (change < 0)
        pager_tensor_freed(address);
}

/* c10::reportMemoryUsageToProfiler, since PyTorch 2.0. */
OPTIONAL_HOOK(void, report_memory, "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE",
              (void *address, int64_t change, size_t allocated, size_t reserved,
               struct torch_device device)) {
    if (device.type == DEVICE_TYPE_CUDA && pager_is_enabled() && process_routes() &&
        device.index >= 0 && device.index < GPU_MAX_DEVICES &&
        !devices[device.index].is_distrusted &&
        is_caching_allocator(__builtin_return_address(0), change < 0))
        take_notice(device.index, (uintptr_t)address, change, allocated);
    __auto_type real = OPTIONAL_REAL(report_memory);
    if (real)
        real(address, change, allocated, reserved, device);
}

/* CUDAPluggableAllocator::raw_alloc, which gives a MemPool its segments. Such a segment may be a
 * part of a block that holds other data, or be mapped anew beneath live tensors. */
OPTIONAL_HOOK(void *, allocate_segment,
              "_ZN5torch4cuda22CUDAPluggableAllocator22CUDAPluggableAllocator9raw_allocEm",
              (void *allocator, size_t size)) {
    has_custom_segments = true;
    __auto_type real = OPTIONAL_REAL(allocate_segment);
    return real ? real(allocator, size) : NULL;
}

bool pytorch_hook_named(const char *name, struct optional_hook *hook) {
    MATCH_OPTIONAL_HOOK(report_memory)
    MATCH_OPTIONAL_HOOK(allocate_segment)
    return false;
}
