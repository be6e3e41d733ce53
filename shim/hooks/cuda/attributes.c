/* What a program learns when it asks about a pointer. The driver would speak of the memory behind a
 * routed block: a slab, a frame that is about to change, or what an earlier block has left. */
#include <string.h>

#include "shim/base/clock.h"
#include "shim/hooks/cuda/hooks.h"
#include "shim/pager/pager.h"
#include "shim/placements/captures.h"
#include "shim/placements/handles.h"
#include "shim/placements/program_pools.h"
#include "shim/routing/attributes.h"
#include "shim/routing/bindings.h"
#include "shim/routing/gpus.h"
#include "shim/routing/queries.h"
#include "shim/routing/registrations.h"

#define BEYOND_DRIVERS_IDS (1ULL << 62)

/* The program must never be handed the shim's own context. Pool and VMM memory belong to none. */
static void *context_of(const struct block *block) {
    if (block->intent.source == SOURCE_POOL || block->intent.source == SOURCE_VMM)
        return NULL;
    struct gpu_context context = block->context;
    struct scope scope = scope_enter();
    if (block->owner_persists &&
        !(gpus_current_context(&context) && context.device == block->context.device))
        context = block->context;
    scope_leave(scope);
    return context.handle;
}

static bool is_on_current_device(const struct block *block) {
    struct gpu_context context;
    return IN_SCOPE(gpus_current_context(&context)) && context.device == block->context.device;
}

static struct cuda_allocation properties_of(const struct block *block) {
    struct block model;
    struct cuda_allocation asked = {0};
    if (block->handle)
        IN_SCOPE(handles_describe(block->handle, &model, &asked));
    return asked;
}

static bool is_ipc_capable(const struct block *block) {
    if (block->intent.source != SOURCE_DEVICE)
        return false;
    if (!queries_can_export(block))
        queries_tell_no_export(block);
    return queries_can_export(block) && !IN_SCOPE(queries_keeps_for_cpu(block));
}

static int handle_types_of(const struct block *block) {
    int types = properties_of(block).handle_types;
    return types && IN_SCOPE(queries_keeps_for_cpu(block)) ? 0 : types;
}

static bool has(const struct block *block, int attribute) {
    return IN_SCOPE(cuda_attribute(attribute, block->context.device));
}

static bool is_rdma_capable(const struct block *block) {
    bool is_natively = block->intent.source == SOURCE_DEVICE ? has(block, CUDA_ATTRIBUTE_RDMA)
                                                             : properties_of(block).rdma_capable;
    if (!is_natively || (bindings_may_export(block) && has(block, CUDA_ATTRIBUTE_VMM_RDMA)))
        return is_natively;
    attributes_tell_unfit(block, UNFIT_FOR_RDMA);
    return false;
}

/* The driver says yes for its plain blocks even where the GPU has no such engine. */
static bool is_decompression_capable(const struct block *block) {
    bool is_natively = block->intent.source == SOURCE_DEVICE;
    if (!is_natively || !has(block, CUDA_ATTRIBUTE_DECOMPRESSION))
        return is_natively;
    attributes_tell_unfit(block, UNFIT_FOR_DECOMPRESSION);
    return false;
}

/* `size` is 0 if the answer is the driver's. */
struct answer {
    size_t size;
    uint64_t value;
};

/* No header says how many bytes these have, and callers pass from one to eight. So the driver
 * writes its own answer first, and the shim only the lowest byte. */
#define FLAGS(value) ((struct answer){1, value})
#define INTEGER(value) ((struct answer){sizeof(int), value})
#define WORD(value) ((struct answer){sizeof(uint64_t), (uint64_t)(value)})
#define DRIVERS ((struct answer){0})

/* The rest of a heap block's attributes are those of the memory that it is. */
static struct answer answer_for_device_block(const struct block *block, int attribute) {
    bool is_mapping = block->intent.source == SOURCE_VMM;
    if (attribute == CUDA_POINTER_SYNC_MEMOPS)
        return FLAGS(block->syncs_transfers);
    if (block->backing == BACKING_IMPORTED)
        return DRIVERS;
    switch (attribute) {
    case CUDA_POINTER_IPC_CAPABLE:
        return FLAGS(is_ipc_capable(block));
    case CUDA_POINTER_MAPPED:
        return FLAGS(true);
    case CUDA_POINTER_HANDLE_TYPES:
        return is_mapping && !block->paged ? DRIVERS : FLAGS(handle_types_of(block));
    case CUDA_POINTER_RDMA_CAPABLE:
        return FLAGS(is_rdma_capable(block));
    case CUDA_POINTER_ACCESS:
        return is_mapping || !is_on_current_device(block) ? DRIVERS : FLAGS(CUDA_ACCESS_READ_WRITE);
    case CUDA_POINTER_POOL:
        return WORD(pools_handle(block->pool));
    case CUDA_POINTER_MAPPING_SIZE:
        return WORD(attributes_mapping(block).size);
    case CUDA_POINTER_MAPPING_START:
        return WORD(attributes_mapping(block).base);
    case CUDA_POINTER_DECOMPRESSION_CAPABLE:
        return FLAGS(is_decompression_capable(block));
    default:
        return DRIVERS;
    }
}

static struct answer answer_for(const struct block *block, cuda_address address, int attribute) {
    bool is_mapping = block->intent.source == SOURCE_VMM;
    bool as_device = queries_poses_as_device(block);
    bool as_registered =
        block_is_heap(block) && (block->paged || registrations_find(address, NULL));
    bool as_managed = block_poses_as_managed(block);
    bool poses = as_device || as_registered || as_managed;
    switch (attribute) {
    case CUDA_POINTER_CONTEXT:
        return WORD(context_of(block));
    case CUDA_POINTER_MEMORY_TYPE:
        return poses ? INTEGER(as_registered ? CUDA_MEMORY_HOST : CUDA_MEMORY_DEVICE) : DRIVERS;
    case CUDA_POINTER_DEVICE_POINTER:
        return block->paged ? WORD(address) : DRIVERS;
    case CUDA_POINTER_HOST_POINTER:
        return as_device ? WORD(0) : block->paged ? WORD(address) : DRIVERS;
    case CUDA_POINTER_BUFFER_ID:
    case CUDA_POINTER_MEMORY_ID:
        return WORD(BEYOND_DRIVERS_IDS + block->serial);
    case CUDA_POINTER_IS_MANAGED:
        return poses ? INTEGER(as_managed) : DRIVERS;
    case CUDA_POINTER_DEVICE_ORDINAL:
        return INTEGER(block->context.device);
    case CUDA_POINTER_RANGE_START:
        return is_mapping ? DRIVERS : WORD(block->range.base);
    case CUDA_POINTER_RANGE_SIZE:
        return is_mapping ? DRIVERS : WORD(block_visible_size(block));
    default:
        return block_is_heap(block) ? DRIVERS : answer_for_device_block(block, attribute);
    }
}

/* Both architectures keep a number's lowest bytes first. */
static void give(struct answer answer, void *value) {
    memcpy(value, &answer.value, answer.size);
}

struct question {
    int (*one)(void *, int, cuda_address);
    int (*several)(unsigned, int *, void **, cuda_address);
    unsigned count;
    int *attributes;
    void **values;
    cuda_address address;
};

static int ask_one(void *argument) {
    const struct question *it = argument;
    return it->one(it->values[0], it->attributes[0], it->address);
}

static int ask_several(void *argument) {
    const struct question *it = argument;
    return it->several(it->count, it->attributes, it->values, it->address);
}

/* For an address in no routed block, about which the driver was asked as `asked`. */
static int amend(int status, cuda_address address, cuda_address asked, unsigned count,
                 const int *attributes, void **values) {
    struct gpu_context context;
    for (unsigned i = 0; status == GPU_OK && i < count && values[i]; i++) {
        bool is_pointer = attributes[i] == CUDA_POINTER_HOST_POINTER ||
                          attributes[i] == CUDA_POINTER_DEVICE_POINTER;
        if (is_pointer && *(cuda_address *)values[i] == asked)
            *(cuda_address *)values[i] = address;
        if (attributes[i] == CUDA_POINTER_CONTEXT && asked == address &&
            reach_covers(address, NULL) && IN_SCOPE(gpus_current_context(&context)))
            *(void **)values[i] = context.handle;
    }
    return status;
}

/* Blocking copies and memsets that have returned early are in the default stream. The wait is
 * bounded, as that also has work that the driver would not wait for. */
static void await_blocking_transfers(const struct block *block) {
    struct gpu_context context = {&cuda_vendor, block->context.device, context_of(block)};
    struct gpu_saved saved;
    void *mark;
    if ((!context.handle && !gpus_current_context(&context)) ||
        cuda_vendor.enter(&context, &saved) != GPU_OK)
        return;
    if (captures_hold_off()) {
        int status = cuda_vendor.mark(GPU_LEGACY_STREAM, &mark);
        captures_allow();
        uint64_t start = clock_nanoseconds();
        while (status == GPU_OK && captures_ask_mark(&cuda_vendor, mark, false) == GPU_NOT_READY &&
               clock_wait_on(start))
            continue;
        if (status == GPU_OK)
            cuda_vendor.drop_mark(mark);
    }
    cuda_vendor.leave(&saved);
}

static void set_syncing(const struct block *block, bool is_set) {
    struct scope scope = scope_enter();
    attributes_set_syncing(block->range.base, is_set);
    if (is_set && !block->syncs_transfers && block->paged)
        await_blocking_transfers(block);
    scope_leave(scope);
}

/* A network card's driver pins a block by its tokens, so they must be those of memory that stays.
 * Asking for them also sets SYNC_MEMOPS. */
static int give_tokens(const struct block *block, int (*ask)(void *), struct question *question) {
    int status = GPU_OK;
    if (bindings_may_export(block))
        status =
            IN_SCOPE(queries_keeps_for_cpu(block) ? GPU_INVALID_VALUE : bindings_export(block));
    status = status ?: queries_ask_driver(block, question->address, ask, question);
    if (status == GPU_OK)
        set_syncing(block, true);
    return bindings_explain(block, UNFIT_FOR_PEER_TOKENS, status);
}

/* This form takes any address, so it need not wait for a move unless the driver's answer counts.
 * The runtime makes it for every cudaPointerGetAttributes. */
CUDA_HOOK(cuPointerGetAttributes,
          (unsigned count, int *attributes, void **values, cuda_address address)) {
    PASS_UNLESS_ROUTING(cuPointerGetAttributes, (count, attributes, values, address));
    struct block block;
    if (!queries_routed_block(address, &block)) {
        cuda_address asked = queries_as_program_sees(address);
        return amend(real(count, attributes, values, asked), address, asked, count, attributes,
                     values);
    }
    struct question question = {NULL, real, count, attributes, values, address};
    bool needs_driver = false, wants_tokens = false;
    for (unsigned i = 0; attributes && i < count; i++) {
        needs_driver |= block.paged && answer_for(&block, address, attributes[i]).size == 0;
        wants_tokens |= attributes[i] == CUDA_POINTER_PEER_TOKENS;
    }
    int status = wants_tokens   ? give_tokens(&block, ask_several, &question)
                 : needs_driver ? queries_ask_driver(&block, address, ask_several, &question)
                                : ask_several(&question);
    for (unsigned i = 0; status == GPU_OK && attributes && i < count && values[i]; i++)
        give(answer_for(&block, address, attributes[i]), values[i]);
    return status;
}

CUDA_HOOK(cuPointerGetAttribute, (void *value, int attribute, cuda_address address)) {
    PASS_UNLESS_ROUTING(cuPointerGetAttribute, (value, attribute, address));
    struct block block;
    if (!value || !queries_routed_block(address, &block)) {
        cuda_address asked = queries_as_program_sees(address);
        return amend(real(value, attribute, asked), address, asked, 1, &attribute, &value);
    }
    if (attribute == CUDA_POINTER_HOST_POINTER && queries_poses_as_device(&block))
        return GPU_INVALID_VALUE;
    struct question question = {real, NULL, 1, &attribute, &value, address};
    if (attribute == CUDA_POINTER_PEER_TOKENS)
        return give_tokens(&block, ask_one, &question);
    struct answer answer = answer_for(&block, address, attribute);
    int status =
        answer.size <= 1 ? queries_ask_driver(&block, address, ask_one, &question) : GPU_OK;
    /* The driver does not know a chunk that is in the CPU's pages until a launch pins it. */
    if (status != GPU_OK && answer.size == 1)
        status = REAL(cuPointerGetAttributes)(1, &attribute, &value, address);
    if (status == GPU_OK)
        give(answer, value);
    return status;
}

/* The driver refuses the flag for virtual memory, be it the program's or a paged block's. */
CUDA_HOOK(cuPointerSetAttribute, (const void *value, int attribute, cuda_address address)) {
    PASS_UNLESS_ROUTING(cuPointerSetAttribute, (value, attribute, address));
    struct block block;
    if (!value || attribute != CUDA_POINTER_SYNC_MEMOPS || !queries_routed_block(address, &block) ||
        block_is_heap(&block))
        return real(value, attribute, queries_as_program_sees(address));
    if (block.intent.source == SOURCE_VMM)
        return GPU_NOT_SUPPORTED;
    set_syncing(&block, *(const unsigned *)value);
    return GPU_OK;
}

struct access_question {
    int (*real)(uint64_t *, const struct cuda_location *, cuda_address);
    uint64_t *flags;
    const struct cuda_location *location;
    cuda_address address;
};

static int ask_for_access(void *argument) {
    const struct access_question *it = argument;
    if (it->flags && it->location && pager_is_in_place(it->address) &&
        pager_is_device_memory((void *)it->address)) {
        *it->flags = CUDA_ACCESS_READ_WRITE;
        return GPU_OK;
    }
    return it->real(it->flags, it->location, it->address);
}

CUDA_HOOK(cuMemGetAccess,
          (uint64_t * flags, const struct cuda_location *location, cuda_address address)) {
    PASS_UNLESS_ROUTING(cuMemGetAccess, (flags, location, address));
    struct block block;
    if (!queries_routed_block(address, &block))
        return real(flags, location, address);
    int status = queries_ask_driver(&block, address, ask_for_access,
                                    &(struct access_question){real, flags, location, address});
    /* The driver keeps rights only for what the program has mapped itself. */
    if (status == GPU_OK && flags && block.intent.source != SOURCE_VMM)
        *flags = 0;
    return status;
}
