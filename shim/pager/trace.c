#include "shim/pager/trace.h"

#include <inttypes.h>

#include "shim/base/clock.h"
#include "shim/base/log.h"

void trace_budget(const struct pager *pager) {
    log_debug("pager %d budget %" PRIu64, pager->device, pager->planner.budget);
}

void trace_chunk(const struct pager *pager, const struct plan_chunk *chunk, bool is_added) {
    log_debug("pager %d %s %#" PRIxPTR " %zu %p %zu %d", pager->device, is_added ? "add" : "remove",
              chunk->range.base, chunk->range.size, (void *)chunk->array, chunk->array->size,
              chunk->array->adjoins);
}

void trace_use(const struct pager *pager, const struct use *use) {
    if (!log_enabled(LOG_DEBUG))
        return;
    for (size_t i = 0; i < use->count; i++) {
        if (planner_find(&pager->planner, use->addresses[i]))
            log_debug("pager %d pointer %#" PRIxPTR " %zu %d", pager->device, use->addresses[i],
                      use->sizes[i], use->are_inputs[i]);
    }
    log_debug("pager %d launch %#" PRIxPTR " %" PRIu64 " %d %" PRIu64, pager->device,
              (uintptr_t)use->kernel, planner_bytes_off_device(&pager->planner), use->is_known,
              clock_nanoseconds() / MICROSECOND);
}

void trace_tensor(const struct pager *pager, const char *event, uintptr_t address, size_t size) {
    log_debug("pager %d %s %#" PRIxPTR " %zu", pager->device, event, address, size);
}

void trace_run(const struct run *run) {
    log_debug("pager 0 ran %#" PRIxPTR " %" PRIu64 " %" PRIu64 " %" PRIu64 " %d",
              (uintptr_t)run->kernel, run->nanoseconds, run->on_host, run->on_device,
              run->had_link_alone);
}
