#include "shim/placements/pager/sharing.h"

#include "shim/base/lock.h"
#include "shim/base/log.h"
#include "shim/gpu/cuda/vendor.h"
#include "shim/placements/pager/mover.h"
#include "shim/placements/pager/stay.h"
#include "shim/placements/pager/submission.h"

bool pager_holds(int device, uintptr_t address, size_t size) {
    lock(LOCK_PAGER);
    bool holds = pagers[device] && ranges_overlap(&pagers[device]->planner.chunks, address, size);
    unlock(LOCK_PAGER);
    return holds;
}

bool pager_fix(int device, uintptr_t address, size_t size) {
    if (!pager_holds(device, address, size))
        return false;
    struct pager *pager = pagers[device];
    struct stay stay = stay_with(pager);
    const struct ranges *chunks = &pager->planner.chunks;
    for (struct range *range = ranges_from(chunks, address); range && range->base < address + size;
         range = ranges_from(chunks, range_end(range)))
        mover_fix(paged_of(CONTAINER(range, struct chunk, range)->array));
    stay_end(&stay);
    return true;
}

int pager_hold_still(int (*call)(void *), void *argument) {
    lock(LOCK_PAGER);
    for (struct pager *pager = first_pager; pager; pager = pager->next) {
        if (pager->unmapped > 0)
            stay_to_settle(pager, NULL);
    }
    int status = call(argument);
    unlock(LOCK_PAGER);
    return status;
}

int pager_hold_block_still(int device, uintptr_t address, int (*call)(void *), void *argument) {
    lock(LOCK_PAGER);
    const struct chunk *chunk = planner_find(&pagers[device]->planner, address);
    if (chunk && paged_of(chunk->array)->unmapped > 0)
        stay_to_settle(pagers[device], paged_of(chunk->array));
    int status = call(argument);
    unlock(LOCK_PAGER);
    return status;
}

void pager_share(int device, int peer) {
    if (!submission_is_gated() || device == peer || !gpu_capabilities(&cuda_vendor, device))
        return;
    lock(LOCK_PAGER);
    struct pager *pager = state_of(device);
    if (pager && !(pager->frames.peers >> peer & 1)) {
        log_warn_once("GPU %d may reach the memory of GPU %d, whose paged blocks therefore stay "
                      "where they are",
                      peer, device);
        stay_to_settle(pager, NULL);
        pager->frames.peers |= 1ULL << peer;
        for (struct range *range = ranges_from(&pager->planner.chunks, 0); range;
             range = ranges_from(&pager->planner.chunks, range_end(range))) {
            CONTAINER(range, struct chunk, range)->array->is_fixed = true;
            frames_grant(&pager->frames, range->base, range->size);
        }
    }
    unlock(LOCK_PAGER);
}
