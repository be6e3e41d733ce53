/* The calls that hand memory to a network card, a multicast group or an endpoint of the fabric. */
#include "shim/routing/bindings.h"

#include "shim/hooks/cuda/hooks.h"
#include "shim/pager/pager.h"
#include "shim/placements/handles.h"
#include "shim/routing/queries.h"

/* A heap or managed block is not exported, but kept on the host. */
static int prepare_range(cuda_address address, size_t size) {
    struct scope scope = scope_enter();
    int status = bindings_export_range(address, size);
    for (int device = 0; status == GPU_OK && device < GPU_MAX_DEVICES; device++)
        pager_fix(device, address, size);
    scope_leave(scope);
    return status;
}

static int explain_range(cuda_address address, int status) {
    struct block block;
    return queries_routed_block(address, &block)
               ? bindings_explain(&block, UNFIT_FOR_BINDING, status)
               : status;
}

// NOLINTBEGIN(bugprone-macro-parentheses): these are parts of calls
#define ADDRESS_HOOK(name, parameters, arguments)                                                  \
    ROUTING_HOOK(name, parameters, arguments,                                                      \
                 prepare_range((cuda_address)address, size)                                        \
                     ?: explain_range((cuda_address)address, real arguments))

/* The driver knows a pinned handle. For a paged one it gets the block's frame. */
#define HANDLE_HOOK(name, parameters, arguments)                                                   \
    CUDA_HOOK(name, parameters) {                                                                  \
        PASS_UNLESS_ROUTING(name, arguments);                                                      \
        struct block model;                                                                        \
        struct cuda_allocation asked;                                                              \
        if (!IN_SCOPE(handles_describe(handle, &model, &asked)))                                   \
            return fault_checked(real arguments);                                                  \
        int status = model.paged ? IN_SCOPE(bindings_export(&model)) : GPU_OK;                     \
        if (status == GPU_OK && model.paged)                                                       \
            handle = pager_exported(model.paged).handle;                                           \
        return fault_checked(status                                                                \
                                 ?: bindings_explain(&model, UNFIT_FOR_BINDING, real arguments));  \
    }
// NOLINTEND(bugprone-macro-parentheses)

/* An export takes the block from the CPU, so none is made for a request that is bound to fail. */
CUDA_HOOK(cuMemGetHandleForAddressRange,
          (void *shared, cuda_address address, size_t size, int type, uint64_t flags)) {
    PASS_UNLESS_ROUTING(cuMemGetHandleForAddressRange, (shared, address, size, type, flags));
    if (!shared || type != CUDA_RANGE_HANDLE_DMA_BUF || flags > CUDA_RANGE_FLAG_PCIE ||
        (address | size) % page_size() != 0)
        return real(shared, address, size, type, flags);
    return fault_checked(prepare_range(address, size)
                             ?: explain_range(address, real(shared, address, size, type, flags)));
}

ADDRESS_HOOK(cuMulticastBindAddr,
             (cuda_handle group, size_t at, cuda_address address, size_t size, uint64_t flags),
             (group, at, address, size, flags))
ADDRESS_HOOK(cuMulticastBindAddr_v2,
             (cuda_handle group, int device, size_t at, cuda_address address, size_t size,
              uint64_t flags),
             (group, device, at, address, size, flags))
ADDRESS_HOOK(cuLogicalEndpointBindAddr,
             (uint32_t endpoint, int device, uint64_t at, void *address, uint64_t size,
              uint64_t flags),
             (endpoint, device, at, address, size, flags))

HANDLE_HOOK(cuMulticastBindMem,
            (cuda_handle group, size_t at, cuda_handle handle, size_t offset, size_t size,
             uint64_t flags),
            (group, at, handle, offset, size, flags))
HANDLE_HOOK(cuMulticastBindMem_v2,
            (cuda_handle group, int device, size_t at, cuda_handle handle, size_t offset,
             size_t size, uint64_t flags),
            (group, device, at, handle, offset, size, flags))
HANDLE_HOOK(cuLogicalEndpointBindMem,
            (uint32_t endpoint, int device, uint64_t at, cuda_handle handle, uint64_t offset,
             uint64_t size, uint64_t flags),
            (endpoint, device, at, handle, offset, size, flags))
