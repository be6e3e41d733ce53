#include "shim/placements/pager/sites.h"

#include "shim/base/lock.h"
#include "shim/placements/pager/gate.h"
#include "shim/placements/pager/mover.h"
#include "shim/placements/pager/stay.h"
#include "shim/placements/pager/submission.h"

void pager_note_site(const struct gpu_site *site) {
    if (!submission_is_gated())
        return;
    lock(LOCK_PAGER);
    gate_add_context(site);
    submission_spans_devices = gate_sees_several_devices();
    unlock(LOCK_PAGER);
}

void pager_before_site_loss(void) {
    lock(LOCK_PAGER);
    for (struct pager *pager = first_pager; pager; pager = pager->next) {
        if (mover_is_busy(pager))
            stay_to_settle(pager, NULL);
    }
    state_site_losses++;
    unlock(LOCK_PAGER);
}

void pager_resume(void) {
    lock(LOCK_PAGER);
    state_site_losses--;
    unlock(LOCK_PAGER);
}

void pager_after_site_loss(const struct gpu_site *site, bool may_return) {
    lock(LOCK_PAGER);
    gate_forget_context(site, may_return);
    struct pager *pager = pagers[site->device];
    if (pager && gpu_same_site(&pager->home, site)) {
        mover_forget_home(pager);
        pager->home.context = NULL;
        pager->stopwatch = (struct stopwatch){0};
        pager->progress = (struct progress){.is_lost = true};
    }
    unlock(LOCK_PAGER);
}
