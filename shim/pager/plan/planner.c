#include "shim/pager/plan/planner.h"

#include "shim/pager/plan/extents.h"
#include "shim/pager/plan/tensors.h"
#include "shim/pager/plan/wants.h"

#define LARGEST_CHUNK (32 * MIB)

enum { CHUNKS_IN_SMALL_BUDGET = 16, RECENT_LAUNCHES = 64 };

void planner_start(struct planner *planner, uint64_t budget, bool may_overlap) {
    planner->budget = budget;
    planner->may_overlap = may_overlap;
    planner->chunk_size = LARGEST_CHUNK;
    while (planner->chunk_size > SMALLEST_CHUNK &&
           planner->chunk_size > budget / CHUNKS_IN_SMALL_BUDGET)
        planner->chunk_size /= 2;
    tensors_start(planner);
    costs_start(&planner->costs);
}

/* Brings the chunk's places in the lists up to date. */
static void file(struct planner *planner, struct plan_chunk *chunk) {
    bool is_listed = chunk->side.list != NULL;
    bool is_missed = is_listed && chunk->is.unmapped && !chunk->is_dead;
    chunk->array->unmapped += is_missed - (chunk->unmapped.list != NULL);
    list_set_member(&planner->unmapped, &chunk->unmapped, is_missed);
    list_set_member(&planner->revived, &chunk->blank,
                    is_listed && chunk->is_blank && !chunk->is_dead);
    list_set_member(&planner->dead_on_host, &chunk->blank,
                    is_listed && chunk->is_dead && !chunk->is.on_device && !chunk->is.moving &&
                        !chunk->is.empty);
}

void planner_set_whereabouts(struct planner *planner, struct plan_chunk *chunk,
                             struct whereabouts where) {
    struct list *side = where.on_device ? &planner->on_device : &planner->off_device;
    if (chunk->side.list != side) {
        if (chunk->side.list == &planner->on_device) {
            planner->device_bytes -= chunk->range.size;
            planner->in_place_bytes = 0;
        }
        if (where.on_device && chunk->side.list && !chunk->is_blank) {
            planner->bytes_in += chunk->range.size;
            planner->costs.linked_kib += chunk->range.size / KIB;
        }
        if (where.on_device)
            planner->device_bytes += chunk->range.size;
        chunk->debt = 0;
        list_append(side, &chunk->side);
        list_remove(&chunk->wanted);
    }
    chunk->is = where;
    file(planner, chunk);
}

void planner_set_dead(struct planner *planner, struct plan_chunk *chunk, bool is_dead) {
    if (chunk->is_dead == is_dead)
        return;
    planner->dead_bytes += is_dead ? chunk->range.size : -chunk->range.size;
    chunk->is_dead = is_dead;
    chunk->is_blank = is_dead || planner->is_tracking;
    file(planner, chunk);
}

static void note_written(struct plan_chunk *chunk) {
    if (chunk->is_blank && !chunk->is_dead) {
        chunk->is_blank = false;
        list_remove(&chunk->blank);
    }
}

void planner_admit_unseen(struct planner *planner) {
    while (planner->revived.first)
        note_written(PLAN_CHUNK_OF(planner->revived.first, blank));
}

void planner_set_tracking(struct planner *planner, bool is_tracking) {
    planner->is_tracking = is_tracking;
    if (!is_tracking) {
        planner_admit_unseen(planner);
        planner->has_overflowed = false;
    }
}

void planner_set_settled(struct plan_chunk *chunk, bool is_settled) {
    chunk->is_settled = is_settled;
    list_remove(&chunk->wanted);
}

void planner_expect_no_use(const struct planner *planner, struct plan_chunk *chunk) {
    chunk->next_use.time = planner->now + UINT32_MAX;
}

void planner_add(struct planner *planner, struct plan_chunk *chunk, struct whereabouts where) {
    struct plan_chunk *before = planner_find(planner, chunk->range.base - 1);
    *chunk = (struct plan_chunk){.range = chunk->range,
                                 .array = chunk->array,
                                 .is_settled = chunk->is_settled,
                                 .is_blank = where.empty,
                                 .last_use = planner->now,
                                 .next_use.time = planner->now};
    if (before && before->array == chunk->array)
        before->next = chunk;
    chunk->array->end = range_end(&chunk->range);
    ranges_insert(&planner->chunks, &chunk->range);
    planner->total_bytes += chunk->range.size;
    planner_set_whereabouts(planner, chunk, where);
}

void planner_forget_launch(struct planner *planner) {
    while (planner->wanted.first)
        list_remove(planner->wanted.first);
    planner->referenced = planner->reached = NULL;
    planner->reached_arrays = NULL;
    planner->is_pending = false;
}

void planner_remove(struct planner *planner, struct plan_chunk *chunk) {
    planner_forget_launch(planner);
    tensors_forget(planner, chunk);
    for (size_t at = 0; at < chunk->range.size + SMALLEST_CHUNK; at += SMALLEST_CHUNK)
        planner->shortcuts[(chunk->range.base + at) / SMALLEST_CHUNK % PLANNER_SHORTCUTS] = NULL;
    planner_set_dead(planner, chunk, false);
    if (chunk->is.on_device)
        planner->device_bytes -= chunk->range.size;
    planner->total_bytes -= chunk->range.size;
    list_remove(&chunk->side);
    file(planner, chunk);
    ranges_remove(&planner->chunks, &chunk->range);
}

struct plan_chunk *planner_find(const struct planner *planner, uintptr_t address) {
    struct range *range = ranges_find(&planner->chunks, address);
    return PLAN_CHUNK_OF(range, range);
}

struct plan_chunk *planner_from(const struct planner *planner, uintptr_t address) {
    struct range *range = ranges_from(&planner->chunks, address);
    return PLAN_CHUNK_OF(range, range);
}

uint64_t planner_referenced_bytes(const struct planner *planner, bool on_device) {
    uint64_t bytes = 0;
    for (const struct plan_chunk *chunk = planner->referenced; chunk;
         chunk = chunk->next_referenced)
        bytes += chunk->is.on_device == on_device ? chunk->range.size : 0;
    return bytes;
}

static uint64_t bytes_named(const struct use *use) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < use->count; i++)
        bytes += use->sizes[i];
    return bytes;
}

bool planner_observe(struct planner *planner, const struct use *use) {
    planner_forget_launch(planner);
    planner->now++;
    /* Copies alone change nothing: the program may have ways to its memory that have no hook. */
    planner->is_unbounded =
        !planner->may_overlap || !use->is_known || !(use->kernel || planner_overlaps(planner));
    planner->is_trial = planner->lacks_mapping = false;
    uint64_t signature = extents_read(planner, use);
    if (!planner->referenced && !planner->reached && !planner->reached_arrays &&
        !(planner->is_unbounded && planner_overlaps(planner))) {
        planner->now--;
        return false;
    }
    planner->is_pending = true;
    planner->has_overflowed |= planner->total_bytes - planner->dead_bytes > planner->budget;
    planner->kernel = costs_index(&planner->costs, use->kernel);
    forecast_begin(&planner->forecast, signature);
    uint64_t off_device = planner->referenced_bytes = 0;
    for (struct plan_chunk *chunk = planner->referenced; chunk; chunk = chunk->next_referenced) {
        forecast_use(&planner->forecast, chunk, planner->now, planner->kernel);
        planner->referenced_bytes += chunk->range.size;
        off_device += chunk->is.on_device ? 0 : chunk->range.size;
    }
    planner->lacks_chunks = off_device > 0;
    if (planner->lacks_chunks) {
        planner->touched_in_place = use->kernel ? off_device : LESSER(off_device, bytes_named(use));
        planner->in_place_bytes += planner->touched_in_place;
        wants_choose(planner, use->is_prefetch);
    }
    planner->costs.kernels[planner->kernel].has_run = true;
    return true;
}

void planner_admit(struct planner *planner) {
    planner->last_admitted = planner->now;
    planner->is_pending = false;
    while (planner->wanted.first)
        list_remove(planner->wanted.first);
    if (planner->lacks_chunks) {
        planner->touched_in_place = LESSER(planner->touched_in_place,
                                           costs_touched(&planner->costs, planner->kernel,
                                                         planner_referenced_bytes(planner, false)));
        planner->costs.linked_kib += planner->touched_in_place / KIB;
    }
    if (planner->is_unbounded) {
        planner->last_unbounded = planner->now;
        planner_admit_unseen(planner);
        return;
    }
    if (planner->kernel != COSTS_COPY)
        planner->last_bounded_kernel = planner->now;
    for (struct plan_chunk *chunk = planner->reached; chunk; chunk = chunk->next_reached) {
        chunk->busy_until = planner->now;
        note_written(chunk);
    }
    for (struct array *array = planner->reached_arrays; array; array = array->next_reached) {
        array->busy_until = planner->now;
        if (!planner->revived.first)
            continue;
        struct range whole = {.base = array->end - array->size, .size = array->size};
        EACH_PLAN_CHUNK_IN(chunk, planner, whole) {
            note_written(chunk);
        }
    }
}

bool planner_overlaps(const struct planner *planner) {
    return planner->last_bounded_kernel > 0 &&
           planner->last_unbounded < planner->last_bounded_kernel + RECENT_LAUNCHES;
}

bool planner_expects_unbounded(const struct planner *planner) {
    return !planner->may_overlap || (planner->is_pending && planner->is_unbounded) ||
           (planner->last_unbounded > 0 &&
            planner->now - planner->last_unbounded < RECENT_LAUNCHES);
}
