#include "shim/hooks/cuda/eager.h"

#include "shim/gpu/cuda/pieces.h"
#include "shim/hooks/cuda/callbacks.h"
#include "shim/hooks/cuda/hooks.h"
#include "shim/hooks/cuda/node_memory.h"
#include "shim/hooks/cuda/node_pointers.h"

static void *hook_function(void *_Atomic *found, const char *name) {
    if (!*found)
        *found = hook_named(name)->function;
    return *found;
}

#define HOOKED(name)                                                                               \
    ({                                                                                             \
        static void *_Atomic found;                                                                \
        (__typeof__(cuda.name))hook_function(&found, #name);                                       \
    })

/* An asynchronous copy reads pageable memory at once, and not in its turn. One into pageable
 * memory, or from host to host, blocks. */
static const char *objection_to_transfer(enum memory to, enum memory from) {
    if (to == MEMORY_OTHER_DEVICE || from == MEMORY_OTHER_DEVICE)
        return "work on another device";
    if (to == MEMORY_PAGEABLE || from == MEMORY_PAGEABLE)
        return "a copy to or from pageable memory";
    return to == MEMORY_PINNED && from == MEMORY_PINNED ? "a copy from host to host" : NULL;
}

const char *eager_objection(struct cuda_node *node, const struct gpu_context *context) {
    const char *objection = node->uncuttable;
    if (objection || node->is_checked || node->is_disabled)
        return objection;
    if (node->type == CUDA_NODE_KERNEL && node->kernel.context != context->handle)
        objection = "work in another context";
    else if (node->type == CUDA_NODE_MEMCPY)
        objection = objection_to_transfer(memory_of(&node->copy.to, context->device),
                                          memory_of(&node->copy.from, context->device));
    else if (node->type == CUDA_NODE_MEMSET)
        objection =
            objection_to_transfer(memory_at(node->set.destination, context->device), MEMORY_DEVICE);
    node->is_checked = !objection;
    return objection;
}

static int submit_kernel(struct cuda_kernel_copy *kernel, void *stream) {
    void *const default_stream = GPU_LEGACY_STREAM;
    for (;;) {
        int status = SUBMIT_CALL(&cuda_vendor, OPERATION_KERNEL, stream,
                                 cuda_kernel_copy_launch(kernel, stream),
                                 node_add_arguments(&operation, kernel));
        if (status == GPU_OK || !IN_SCOPE(cuda_kernel_copy_mend(kernel)))
            return status;
    }
}

/* A captured row has no pitch that the general call would accept. */
static int submit_copy(struct cuda_copy_3d copy, void *stream) {
    if (copy.height == 1 && copy.depth == 1 && copy.to.type != CUDA_MEMORY_ARRAY &&
        copy.from.type != CUDA_MEMORY_ARRAY)
        return HOOKED(cuMemcpyAsync)(cuda_row_start(&copy.to, 0, 0),
                                     cuda_row_start(&copy.from, 0, 0), copy.width, stream);
    copy.to.reserved = copy.from.reserved = NULL;
    return HOOKED(cuMemcpy3DAsync_v2)(&copy, stream);
}

#define SET(bits)                                                                                  \
    (set->height == 1                                                                              \
         ? HOOKED(cuMemsetD##bits##Async)(set->destination, set->value, set->width, stream)        \
         : HOOKED(cuMemsetD2D##bits##Async)(set->destination, set->pitch, set->value, set->width,  \
                                            set->height, stream))

static int submit_memset(const struct cuda_memset_node *set, void *stream) {
    return set->element_size == 1 ? SET(8) : set->element_size == 2 ? SET(16) : SET(32);
}

static int submit_host(struct cuda_host_node host, void *stream) {
    unwrap_host_node(&host);
    return HOOKED(cuLaunchHostFunc)(stream, host.function, host.data);
}

int eager_submit(struct cuda_node *node, void *stream) {
    switch (node->is_disabled ? CUDA_NODE_EMPTY : node->type) {
    case CUDA_NODE_KERNEL:
        return submit_kernel(&node->kernel, stream);
    case CUDA_NODE_MEMCPY:
        return submit_copy(node->copy, stream);
    case CUDA_NODE_MEMSET:
        return submit_memset(&node->set, stream);
    case CUDA_NODE_HOST:
        return submit_host(node->host, stream);
    case CUDA_NODE_WAIT_EVENT:
        return IN_SCOPE(cuda_vendor.order_after_mark(stream, node->event));
    case CUDA_NODE_RECORD_EVENT:
        return IN_SCOPE(cuda_vendor.paging->record_event(node->event, stream));
    default:
        return GPU_OK;
    }
}
