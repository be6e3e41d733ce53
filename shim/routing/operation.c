#include "shim/routing/operation.h"

#include <string.h>

#include "shim/base/lock.h"
#include "shim/base/log.h"
#include "shim/base/pages.h"
#include "shim/base/scope.h"
#include "shim/compat/cufft.h"
#include "shim/faults/fault.h"
#include "shim/placements/captures.h"
#include "shim/placements/registry.h"
#include "shim/reach/moving.h"
#include "shim/routing/registrations.h"
#include "shim/routing/waiting_heap.h"

/* What one pointer takes in the three lists together. */
enum { POINTER_BYTES = sizeof(uintptr_t) + sizeof(size_t) + sizeof(bool), GROWTH = 8 };

static void *map_list(struct operation *operation, size_t size) {
    void *pages = pages_map(size);
    if (!pages) {
        operation->is_unreadable = true;
        log_warn_once("there is no memory for the list of a launch's pointers, so kernels may not "
                      "reach what the last of them point to. Raise ulimit -v");
    }
    return pages;
}

static void drop_pointers(const struct operation *operation) {
    if (operation->capacity > OPERATION_MAX_POINTERS)
        pages_unmap(operation->addresses, operation->capacity * POINTER_BYTES);
}

static void drop_list(void *items, size_t size, const void *first) {
    if (items != first)
        pages_unmap(items, size);
}

/* For a full list that started out at `first`. It stays as it is if there is no memory. */
static void *grow_list(struct operation *operation, void *items, size_t *capacity, size_t item_size,
                       const void *first) {
    size_t size = *capacity * item_size;
    void *larger = map_list(operation, GROWTH * size);
    if (!larger)
        return items;
    memcpy(larger, items, size);
    drop_list(items, size, first);
    *capacity *= GROWTH;
    return larger;
}

static bool grow_pointers(struct operation *operation) {
    size_t count = operation->count, capacity = GROWTH * count;
    uintptr_t *addresses = map_list(operation, capacity * POINTER_BYTES);
    if (!addresses)
        return false;
    memcpy(addresses, operation->addresses, count * sizeof *addresses);
    operation->sizes = memcpy(addresses + capacity, operation->sizes, count * sizeof(size_t));
    operation->are_inputs = memcpy(operation->sizes + capacity, operation->are_inputs, count);
    drop_pointers(operation);
    operation->addresses = addresses;
    operation->capacity = capacity;
    return true;
}

void operation_add_ordinary(struct operation *operation, uintptr_t address, size_t size) {
    struct reach_pointers *list = &operation->ordinary;
    if (list->count == list->capacity)
        list->items = grow_list(operation, list->items, &list->capacity, sizeof *list->items,
                                operation->first.ordinary);
    if (list->count < list->capacity)
        list->items[list->count] = (struct reach_pointer){address, size};
    list->count++;
}

void operation_clear(struct operation *operation) {
    operation->kernel = NULL;
    operation->kernel_name = operation->unknown_kernel = NULL;
    operation->kind = OPERATION_OTHER;
    operation->is_unreadable = operation->is_graph = operation->is_prefetch = false;
    operation->is_upload = operation->must_wait = operation->may_call_back = false;
    operation->concerns_reach = operation->is_past_reach = operation->needs_one_piece = false;
    operation->staged = NULL;
    operation->planned.time = 0;
    operation->count = operation->hold_count = operation->ordinary.count = 0;
    operation->addresses = operation->first.addresses;
    operation->sizes = operation->first.sizes;
    operation->are_inputs = operation->first.are_inputs;
    operation->capacity = OPERATION_MAX_POINTERS;
    operation->ordinary.items = operation->first.ordinary;
    operation->ordinary.capacity = REACH_MAX_POINTERS;
}

static bool concerns_routing(const struct operation *operation) {
    if (operation->kind == OPERATION_KERNEL)
        return waiting_heap_matters() || residency_launch_matters();
    return waiting_heap_matters() || (operation_is_transfer(operation) && captures_any());
}

bool operation_open(struct operation *operation, const struct gpu_vendor *vendor,
                    enum operation_kind kind, void *stream) {
    operation->vendor = vendor;
    operation->stream = stream;
    operation_clear(operation);
    operation->kind = kind;
    operation->launch = (struct pager_launch){.is_transfer = operation_is_transfer(operation)};
    operation->concerns_pager = vendor->paging && pager_is_enabled();
    operation->concerns_reach = reach_kinds;
    return operation->concerns_pager || operation->concerns_reach || kind == OPERATION_COPY ||
           concerns_routing(operation);
}

bool operation_may_be_skipped(void) {
    return (pager_is_enabled() ? pager_is_quiet() : reach_kinds) && !waiting_heap_matters() &&
           !residency_launch_matters();
}

/* `reach` may be turned off during the call. */
static THREAD_LOCAL bool has_skipped_past_reach;

bool operation_skip(void) {
    has_skipped_past_reach = reach_kinds;
    if (has_skipped_past_reach && !reach_try_enter())
        return false;
    if (!pager_is_enabled() || pager_enter())
        return true;
    if (has_skipped_past_reach)
        reach_leave();
    return false;
}

int operation_finish_skipped(const struct gpu_vendor *vendor, void *stream, int status) {
    if (pager_is_enabled())
        pager_leave(vendor, stream);
    if (has_skipped_past_reach)
        reach_leave();
    cufft_needs_wait(false, NULL, 0);
    tally_refresh();
    return status == GPU_OK ? GPU_OK : operation_checked(status);
}

void operation_hold(struct operation *operation, const void *start, size_t size) {
    if (operation->hold_count == 0) {
        operation->holds = operation->first.holds;
        operation->hold_capacity = OPERATION_MAX_HOLDS;
    }
    if (operation->hold_count == operation->hold_capacity)
        operation->holds = grow_list(operation, operation->holds, &operation->hold_capacity,
                                     sizeof *operation->holds, operation->first.holds);
    if (operation->hold_count == operation->hold_capacity) {
        pager_keep_on_host(start, size);
        return;
    }
    operation->holds[operation->hold_count] = pager_hold(start, size, PAGER_READ);
    operation->hold_count += operation->holds[operation->hold_count].size > 0;
}

static inline void end_holds(struct operation *operation) {
    if (operation->hold_count == 0)
        return;
    while (operation->hold_count > 0)
        pager_release(operation->holds[--operation->hold_count]);
    drop_list(operation->holds, operation->hold_capacity * sizeof *operation->holds,
              operation->first.holds);
}

static inline void drop_lists(const struct operation *operation) {
    const struct reach_pointers *ordinary = &operation->ordinary;
    drop_pointers(operation);
    drop_list(ordinary->items, ordinary->capacity * sizeof *ordinary->items,
              operation->first.ordinary);
}

void operation_release(struct operation *operation) {
    end_holds(operation);
    drop_lists(operation);
}

static struct use use_of(const struct operation *operation) {
    return (struct use){.kernel = operation->kernel,
                        .name = operation->kernel_name,
                        .count = operation->count,
                        .addresses = operation->addresses,
                        .sizes = operation->sizes,
                        .are_inputs = operation->are_inputs,
                        .is_prefetch = operation->is_prefetch,
                        .is_unlisted = operation->unknown_kernel != NULL};
}

static void add_heap_beside(struct operation *operation) {
    lock(LOCK_REGISTRY);
    for (size_t i = 0, count = operation->count; i < count; i++) {
        uintptr_t inside[2];
        for (size_t found = registry_heap_beside(operation->addresses[i], inside); found > 0;)
            operation_add(operation, inside[--found], 0);
    }
    unlock(LOCK_REGISTRY);
}

static void prepare_kernel(struct operation *operation) {
    if (waiting_heap_matters())
        add_heap_beside(operation);
    struct use use = use_of(operation);
    const uintptr_t *addresses = operation->is_unreadable ? NULL : operation->addresses;
    if (waiting_heap_matters())
        waiting_heap_at_launch(operation->stream, operation->vendor, addresses, operation->count);
    if (residency_launch_matters())
        residency_begin(&operation->planned, operation->vendor, operation->stream,
                        addresses ? &use : NULL);
}

static bool is_gpu_heap(uintptr_t address, bool only_paged) {
    lock(LOCK_REGISTRY);
    const struct block *block = registry_at(address);
    bool found = block && block_may_be_gpu_heap(block) && (block->paged || !only_paged);
    unlock(LOCK_REGISTRY);
    return found;
}

/* A copy's cannot be looked at again afterwards, so any heap block counts, pinned yet or not. Nor
 * can the copy be cut at its seams. */
bool operation_add_surplus(struct operation *operation, uintptr_t address, size_t size) {
    if (!operation_is_transfer(operation))
        return grow_pointers(operation);
    if (operation->kind == OPERATION_COPY && pager_highest) {
        struct scope scope = scope_enter();
        waiting_heap_at_use(operation->stream, operation->vendor, &address, 1);
        pager_freeze(address, size);
        scope_leave(scope);
    }
    lock(LOCK_REGISTRY);
    const struct block *block = registry_at(address);
    operation->must_wait |= operation->kind == OPERATION_COPY && block && block_is_heap(block);
    unlock(LOCK_REGISTRY);
    return false;
}

static bool is_captured(const struct operation *operation) {
    if (!captures_any())
        return false;
    struct scope scope = scope_enter();
    bool is_capturing = operation->vendor->is_capturing(operation->stream);
    scope_leave(scope);
    return is_capturing;
}

static bool seems_pageable(uintptr_t address) {
    return reach_covers(address, NULL) && !registrations_find(address, NULL);
}

uintptr_t operation_stage(struct operation *operation, uintptr_t from, size_t size) {
    if (seems_pageable(from) && !is_captured(operation))
        operation->staged = reach_stage((void *)from, size);
    return operation->staged ? (uintptr_t)operation->staged : from;
}

/* The driver has finished with pageable memory when a copy returns, and programs count on that.
 * Asked after the copy, as another thread's launch may have pinned a block just before it. A
 * paged block that no kernel has used is not protected, so there a memset is awaited too. */
static bool transfer_must_be_awaited(const struct operation *operation) {
    bool must_wait = operation->must_wait;
    for (size_t i = 0; i < operation->count && !must_wait; i++)
        must_wait = is_gpu_heap(operation->addresses[i], operation->kind == OPERATION_MEMSET) &&
                    !registrations_find(operation->addresses[i], NULL);
    const struct reach_pointers *ordinary = &operation->ordinary;
    for (size_t i = 0; operation->kind == OPERATION_COPY && i < ordinary->count && !must_wait; i++)
        must_wait = i == ordinary->capacity || seems_pageable(ordinary->items[i].address);
    return must_wait;
}

void operation_freeze(const struct operation *operation) {
    reach_freeze(&operation->ordinary);
    waiting_heap_at_use(operation->stream, operation->vendor, operation->addresses,
                        operation->count);
    for (size_t i = 0; i < operation->count; i++)
        pager_freeze(operation->addresses[i], operation->sizes[i]);
}

static void prepare_blocks(struct operation *operation) {
    const struct gpu_vendor *vendor = operation->vendor;
    struct scope scope = scope_enter();
    if (operation->kind == OPERATION_KERNEL)
        prepare_kernel(operation);
    else if (operation->kind == OPERATION_COPY)
        waiting_heap_at_copy(operation->stream, vendor, operation->addresses, operation->count);
    else
        waiting_heap_at_use(operation->stream, vendor, operation->addresses, operation->count);
    if (operation_is_transfer(operation) && (pager_highest || reach_kinds) &&
        is_captured(operation))
        operation_freeze(operation);
    scope_leave(scope);
}

/* A registration that mmshim answered rests on a pin, which may have ended since the last launch.
 * So does a memset of ordinary memory, which must still work after a fork. */
static bool lacks_promised_pin(const struct reach_pointers *operands) {
    for (size_t i = 0; reach_changes != reach_changes_seen && i < reach_kept(operands); i++) {
        uintptr_t address = operands->items[i].address;
        if (reach_awaits_pins || (registrations_find(address, NULL) &&
                                  !reach_covers(address, NULL) && !is_gpu_heap(address, false)))
            return true;
    }
    return false;
}

static void prepare_ordinary_memory(struct operation *operation) {
    if (operation_is_transfer(operation) && lacks_promised_pin(&operation->ordinary)) {
        reach_enter_launch(operation->vendor, operation->stream, &(struct reach_pointers){0});
        reach_leave();
    }
    if (operation_is_transfer(operation)) {
        if (operation->needs_one_piece)
            reach_remove_seams(&operation->ordinary);
        reach_enter_copy(operation->vendor, operation->stream, &operation->ordinary);
    } else if (operation->kind == OPERATION_KERNEL || operation->is_unreadable) {
        reach_enter_launch(operation->vendor, operation->stream, &operation->ordinary);
        moving_add_blocks(operation);
    } else {
        return;
    }
    operation->is_past_reach = true;
}

int operation_prepare(struct operation *operation) {
    struct pager_launch *launch = &operation->launch;
    if (concerns_routing(operation))
        prepare_blocks(operation);
    if (operation->concerns_reach)
        prepare_ordinary_memory(operation);
    if (!operation->concerns_pager)
        return GPU_OK;
    if (operation->may_call_back) {
        struct scope scope = scope_enter();
        pager_expect_callback();
        scope_leave(scope);
    }
    launch->use = use_of(operation);
    launch->unknown_kernel = operation->unknown_kernel;
    /* A move could be queued behind a callback whose touch waits for the mover. */
    launch->is_opaque = (operation->may_call_back && pager_may_protect()) ||
                        operation->is_unreadable || operation->is_graph ||
                        operation->count >= OPERATION_MAX_POINTERS;
    return pager_begin(launch, operation->vendor, operation->stream);
}

size_t operation_piece(uintptr_t address, size_t size) {
    return pager_piece(address, reach_piece(address, size));
}

bool operation_crosses_seam(const struct operation *operation) {
    const struct reach_pointers *ordinary = &operation->ordinary;
    for (size_t i = 0; i < ordinary->count; i++) {
        if (i == ordinary->capacity ||
            reach_piece(ordinary->items[i].address, ordinary->items[i].size) <
                ordinary->items[i].size)
            return true;
    }
    for (size_t i = 0; operation->launch.holds_operands && i < operation->count; i++) {
        if (pager_piece(operation->addresses[i], operation->sizes[i]) < operation->sizes[i])
            return true;
    }
    return false;
}

static int wait_for_copy(const struct operation *operation) {
    const struct gpu_vendor *vendor = operation->vendor;
    struct scope scope = scope_enter();
    struct gpu_context context;
    struct gpu_saved saved;
    int status = vendor->locate(operation->stream, &context);
    if (status == GPU_OK && (status = vendor->enter(&context, &saved)) == GPU_OK) {
        if (!is_captured(operation))
            status = vendor->wait_for_stream(operation->stream);
        vendor->leave(&saved);
    }
    scope_leave(scope);
    return status;
}

int operation_finish(struct operation *operation, int status) {
    pager_end(&operation->launch, status == GPU_OK);
    end_holds(operation);
    if (operation->planned.time && status == GPU_OK)
        residency_end(&operation->planned, operation->stream);
    if (operation->is_past_reach)
        reach_leave();
    if (operation->staged)
        reach_unstage(operation->staged);
    operation->must_wait |=
        cufft_needs_wait(operation->is_upload, operation->addresses, operation->count);
    if (status == GPU_OK && operation_is_transfer(operation) && transfer_must_be_awaited(operation))
        status = wait_for_copy(operation);
    drop_lists(operation);
    tally_refresh();
    return status == GPU_OK && !operation_is_transfer(operation) ? GPU_OK
                                                                 : operation_checked(status);
}

int operation_checked(int status) {
    if (status == GPU_OK) {
        pager_after_wait();
        reach_after_wait();
    }
    return fault_checked(status);
}
