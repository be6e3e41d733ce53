#include "shim/gpu/cuda/arguments.h"

#include <stdatomic.h>

#include "shim/base/hash.h"
#include "shim/base/lock.h"
#include "shim/base/pages.h"
#include "shim/base/scope.h"
#include "shim/gpu/cuda/driver.h"
#include "shim/gpu/gpu.h"

enum { SETS = 2048, WAYS = 4 };

/* Guarded by LOCK_KERNELS. Entries of an earlier generation are free. Mapped at first use, as a
 * larger library takes every process longer to load. */
static struct cuda_layout (*layouts)[WAYS];
static _Atomic uint32_t generation = 1;

void cuda_forget_kernels(void) {
    generation++;
}

static int ask(const struct cuda_layout *layout, size_t index, size_t *size) {
    size_t offset;
    struct scope scope = scope_enter();
    int status = (layout->is_kernel ? cuda.cuKernelGetParamInfo : cuda.cuFuncGetParamInfo)(
        layout->function, index, &offset, size);
    scope_leave(scope);
    return status;
}

size_t cuda_ask_parameter_size(const struct cuda_layout *layout, size_t index) {
    size_t size;
    return ask(layout, index, &size) == GPU_OK ? size : 0;
}

/* There is no count: the index past the end is an invalid value. */
static int read_layout(struct cuda_layout *layout) {
    for (layout->count = 0;; layout->count++) {
        size_t size;
        int status = ask(layout, layout->count, &size);
        if (status != GPU_OK)
            return status == GPU_INVALID_VALUE ? GPU_OK : status;
        if (layout->count < CUDA_KEPT_SIZES)
            layout->sizes[layout->count] = (uint16_t)size;
    }
}

static struct cuda_layout *slot_for(const void *function, uint32_t current) {
    static struct cuda_layout only_slot;
    if (!layouts && !(layouts = pages_map(SETS * sizeof *layouts)))
        return &only_slot;
    uint64_t hash = hash_word((uintptr_t)function);
    struct cuda_layout *set = layouts[hash % SETS];
    for (size_t way = 0; way < WAYS; way++) {
        /* A set fills in order, and is freed as a whole. */
        if (set[way].generation != current || set[way].function == function)
            return &set[way];
    }
    return &set[hash / SETS % WAYS];
}

bool cuda_layout_of(void *function, struct cuda_layout *layout) {
    uint32_t current = generation;
    lock(LOCK_KERNELS);
    *layout = *slot_for(function, current);
    unlock(LOCK_KERNELS);
    if (layout->function == function && layout->generation == current)
        return true;

    *layout = (struct cuda_layout){.function = function, .generation = current, .is_kernel = true};
    if (!cuda.cuKernelGetParamInfo || !cuda.cuFuncGetParamInfo)
        return false;
    int status = read_layout(layout);
    if (status != GPU_OK) {
        layout->is_kernel = false;
        status = read_layout(layout);
    }
    if (status != GPU_OK) {
        layout->count = 0;
        return false;
    }
    lock(LOCK_KERNELS);
    *slot_for(function, current) = *layout;
    unlock(LOCK_KERNELS);
    return true;
}
