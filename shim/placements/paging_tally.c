#include "shim/placements/paging_tally.h"

#include "shim/base/clock.h"
#include "shim/base/log.h"
#include "shim/base/units.h"
#include "shim/placements/budget.h"
#include "shim/report/live.h"
#include "shim/report/tally.h"

_Atomic bool paging_was_announced;

static void show(enum live_figure figure, uint64_t *shown, uint64_t bytes) {
    if (*shown != bytes)
        live_add(figure, (int64_t)(bytes - *shown));
    *shown = bytes;
}

void paging_tally_occupancy(struct occupancy *shown, const struct planner *planner) {
    show(LIVE_ON_CARD, &shown->on_card, planner->device_bytes);
    show(LIVE_ON_HOST, &shown->on_host,
         planner->total_bytes - planner->device_bytes - planner->empty_bytes);
}

void paging_announce(const struct gpu_context *context, uint64_t needed, uint64_t budget,
                     enum paged_by who) {
    if (atomic_exchange(&paging_was_announced, true))
        return;
    const struct capabilities *gpu = gpu_capabilities(context->vendor, context->device);
    uint64_t limit = budget_card_limit(gpu);
    /* The budget is a little less than the limit where blocks do not fill their pages. */
    bool is_limited = limit < gpu->memory && budget <= limit && limit < budget + SMALLEST_CHUNK;
    budget = is_limited && needed > limit ? limit : budget;
    log_warn("paging has started: the job holds %s on GPU %d, %s more than the %s that %s. %s",
             BYTES_TEXT(needed), context->device, BYTES_TEXT(needed - budget), BYTES_TEXT(budget),
             is_limited ? "vram_limit allows" : "the card has room for",
             who == PAGED_BY_SHIM
                 ? "`mmshim top` shows what this costs"
                 : "The driver moves these managed blocks, at a cost that mmshim cannot see");
}

static void list_block(struct array *array) {
    static _Atomic uint64_t last_serial;
    struct block_traffic *traffic = &array->traffic;
    traffic->serial = traffic->serial ?: ++last_serial;
    traffic->address = array->end - array->size;
    traffic->size = array->size;
    tally_block(traffic);
}

void paging_tally_move(struct array *array, bool to_device, uint64_t bytes) {
    tally_count(to_device ? COUNTER_PAGED_IN_BYTES : COUNTER_PAGED_OUT_BYTES, bytes);
    *(to_device ? &array->traffic.bytes_in : &array->traffic.bytes_out) += bytes;
    list_block(array);
}

static const char *name_of(const struct use *use) {
    return use->name ?: use->kernel ? "(a graph)" : "(a copy)";
}

/* An array's chunks follow each other on the list, so each is listed once. */
static void share_among_blocks(const struct planner *planner) {
    double touched = (double)planner->touched_in_place / (double)planner->bytes_on_host;
    uint64_t on_host = 0;
    for (const struct plan_chunk *chunk = planner->referenced; chunk;
         chunk = chunk->next_referenced) {
        on_host += chunk->is.on_device ? 0 : chunk->referenced_size;
        if (on_host > 0 &&
            (!chunk->next_referenced || chunk->next_referenced->array != chunk->array)) {
            chunk->array->traffic.bytes_in_place += (uint64_t)(touched * (double)on_host);
            list_block(chunk->array);
            on_host = 0;
        }
    }
}

/* Until the kernel has been timed there, it is taken to read each byte once. */
void paging_tally_in_place(const struct planner *planner, const struct use *use) {
    uint64_t cost = costs_in_place(&planner->costs, planner->kernel) ?: COSTS_LINK;
    uint64_t microseconds = planner->bytes_on_host / KIB * cost / KIB / MICROSECOND;
    tally_count(COUNTER_USED_IN_PLACE_BYTES, planner->touched_in_place);
    tally_count(COUNTER_IN_PLACE_MICROSECONDS, microseconds);
    if (!tally_is_detailed())
        return;
    tally_kernel(KERNELS_IN_PLACE, name_of(use), 1, microseconds);
    share_among_blocks(planner);
}

void paging_tally_stall(const struct use *use, uint64_t nanoseconds) {
    tally_count(COUNTER_STALLS, 1);
    tally_count(COUNTER_STALL_MICROSECONDS, nanoseconds / MICROSECOND);
    tally_kernel(KERNELS_STALLED, name_of(use), 1, nanoseconds / MICROSECOND);
}
