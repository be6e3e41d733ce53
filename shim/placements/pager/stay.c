#include "shim/placements/pager/stay.h"

#include "shim/base/lock.h"
#include "shim/placements/pager/gate.h"
#include "shim/placements/pager/mover.h"

/* The calls for virtual memory need no context, so they go on without one. */
static struct stay arrive(struct pager *pager, const struct gpu_site *site) {
    struct stay stay = {0};
    if (site && site->context)
        gate_add_context(site);
    if (site && !pager->home.context)
        pager->home = *site;
    if (state_enter_home(pager, &stay.visit))
        stay.vendor = pager->home.vendor;
    return stay;
}

void stay_end(const struct stay *stay) {
    if (stay->vendor)
        stay->vendor->leave(&stay->visit);
    state_publish();
    unlock(LOCK_PAGER);
}

struct stay stay_with(struct pager *pager) {
    lock(LOCK_PAGER);
    return arrive(pager, NULL);
}

struct pager *stay_at(const struct gpu_site *site, struct stay *stay) {
    lock(LOCK_PAGER);
    struct pager *pager = state_of(site->device);
    *stay = pager ? arrive(pager, site) : (struct stay){0};
    if (stay->vendor)
        state_refresh_limit(pager);
    return pager;
}

void stay_to_settle(struct pager *pager, struct paged *only) {
    struct stay stay = arrive(pager, NULL);
    if (only)
        mover_settle(only);
    else
        mover_settle_all(pager);
    if (stay.vendor)
        stay.vendor->leave(&stay.visit);
}
