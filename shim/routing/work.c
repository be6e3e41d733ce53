#include "shim/routing/work.h"

#include "shim/base/lock.h"
#include "shim/base/log.h"
#include "shim/base/scope.h"
#include "shim/base/settings.h"
#include "shim/placements/captures.h"
#include "shim/placements/hints.h"
#include "shim/placements/registry.h"
#include "shim/routing/registrations.h"
#include "shim/routing/waiting_heap.h"

void work_clear(struct work *work) {
    work->kernel = NULL;
    work->is_unreadable = work->is_graph = work->is_upload = work->must_wait = false;
    work->submission = (struct submission){0};
    work->count = 0;
}

bool work_open(struct work *work, const struct gpu_vendor *vendor, enum work_kind kind,
               void *stream) {
    work->vendor = vendor;
    work->stream = stream;
    work->kind = kind;
    work_clear(work);
    work->concerns_pager = vendor->id == VENDOR_NVIDIA && submission_is_gated() &&
                           !submission_slip_through(&work->submission, kind != WORK_KERNEL);
    return work->concerns_pager || kind == WORK_COPY ||
           (kind == WORK_KERNEL && (waiting_heap_matters() || hints_launch_matters()));
}

static void prepare_kernel(const struct work *work) {
    const uintptr_t *addresses = work->is_unreadable ? NULL : work->addresses;
    if (waiting_heap_matters())
        waiting_heap_at_launch(work->stream, work->vendor, addresses, work->count);
    if (hints_launch_matters())
        hints_at_launch(work->vendor, work->stream, addresses, work->count);
}

static bool is_gpu_heap(uintptr_t address) {
    lock(LOCK_REGISTRY);
    const struct block *block = registry_at(address);
    bool found = block && block_may_be_gpu_heap(block);
    unlock(LOCK_REGISTRY);
    return found;
}

/* It cannot be looked at again after a copy, so any heap block counts, pinned yet or not. */
void work_note_surplus_name(struct work *work, uintptr_t address) {
    lock(LOCK_REGISTRY);
    const struct block *block = registry_at(address);
    work->must_wait |= block && block_is_heap(block);
    unlock(LOCK_REGISTRY);
}

/* The driver has finished with pageable memory when a copy returns, and programs count on that.
 * Asked after the copy, as another thread's launch may have pinned a block just before it. */
static bool copy_must_be_awaited(const struct work *work) {
    bool must_wait = work->must_wait;
    for (size_t i = 0; i < work->count && !must_wait; i++)
        must_wait =
            is_gpu_heap(work->addresses[i]) && !registrations_find(work->addresses[i], NULL);
    return must_wait;
}

static bool names_managed_or_pinned_block(const struct work *work) {
    bool found = false;
    lock(LOCK_REGISTRY);
    for (size_t i = 0; i < work->count && !found; i++) {
        const struct block *block = registry_at(work->addresses[i]);
        found =
            block && !block_is_heap(block) && !block->paged && block->backing != BACKING_PROGRAM;
    }
    unlock(LOCK_REGISTRY);
    return found;
}

/* A small upload returns before it lands. cuFFT uploads a table, then a pointer to it, and launches
 * on another stream, where earlier work usually keeps the kernel back. An upload to a routed block
 * is slow enough for that work to end, so the uploads that directly follow one are awaited. */
static bool upload_must_be_awaited(const struct work *work) {
    static THREAD_LOCAL bool follows_routed_upload;
    follows_routed_upload =
        work->is_upload && (follows_routed_upload || names_managed_or_pinned_block(work));
    return follows_routed_upload;
}

void work_prepare(struct work *work) {
    struct scope scope = scope_enter();
    if (work->kind == WORK_KERNEL)
        prepare_kernel(work);
    else if (work->kind == WORK_COPY && waiting_heap_matters())
        waiting_heap_at_copy(work->stream, work->vendor, work->addresses, work->count);
    if (work->concerns_pager) {
        struct use use = {work->kernel, work->count, work->addresses, work->sizes};
        submission_begin(&work->submission, work->stream, &use,
                         work->is_unreadable || work->is_graph || work->count == WORK_MAX_NAMES);
    }
    scope_leave(scope);
}

static int wait_for_copy(const struct work *work) {
    const struct gpu_vendor *vendor = work->vendor;
    struct scope scope = scope_enter();
    struct gpu_site site;
    struct gpu_visit visit;
    int status = vendor->locate(work->stream, &site);
    if (status == GPU_OK && (status = vendor->enter(&site, &visit)) == GPU_OK) {
        if (!captures_any() || !vendor->is_capturing(work->stream))
            status = vendor->wait_for_stream(work->stream);
        vendor->leave(&visit);
    }
    scope_leave(scope);
    return status;
}

int work_finish(struct work *work, int status) {
    submission_end(&work->submission, status == GPU_OK);
    work->must_wait |= upload_must_be_awaited(work);
    if (status == GPU_OK && work->kind == WORK_COPY && copy_must_be_awaited(work))
        status = wait_for_copy(work);
    tally_refresh();
    return work_checked(status);
}

int work_checked(int status) {
    if (status == GPU_ILLEGAL_ADDRESS && settings.paging == PAGING_OVERLAP && pager_is_paging)
        log_warn_once("the GPU touched memory that it cannot reach. Under paging = overlap that "
                      "includes paged blocks which a kernel's arguments do not name; for such a "
                      "program, set paging = safe");
    else if (status == GPU_ILLEGAL_ADDRESS && settings.dry_run)
        log_warn_once(
            "the GPU touched memory that it cannot reach: with dry_run on, nothing is routed");
    else if (status == GPU_ILLEGAL_ADDRESS && settings.heap == PLACEMENT_NATIVE)
        log_warn_once("the GPU touched memory that it cannot reach. With malloc = native that "
                      "includes the heap; if kernels use it, set malloc = auto");
    else if (status == GPU_ILLEGAL_ADDRESS)
        log_warn_once(
            "the GPU touched memory that it cannot reach. Heap blocks below the threshold, "
            "the stack and globals stay out of its reach; for a small heap block, lower "
            "threshold");
    return status;
}
