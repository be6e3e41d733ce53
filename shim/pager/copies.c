#include "shim/pager/copies.h"

void copies_expect(struct chunk *chunk) {
    struct pager *pager = chunk->block->pager;
    planner_set_copy(&pager->planner, &chunk->plan,
                     !chunk->block->has_pages && !planner_expects_unbounded(&pager->planner));
}

void copies_keep(struct chunk *chunk, struct frame *frame) {
    struct pager *pager = chunk->block->pager;
    if (!chunk->plan.has_copy) {
        frames_give(&pager->frames, frame);
        return;
    }
    chunk->copy = frame;
    list_append(&pager->copied, &chunk->copied);
}

/* The CPU writes without a launch. */
struct range copies_written(const struct chunk *chunk) {
    return chunk->copy && !chunk->block->has_pages
               ? planner_written(&chunk->block->pager->planner, &chunk->plan)
               : chunk_range(chunk);
}

struct frame *copies_take(struct chunk *chunk) {
    struct frame *frame = chunk->copy;
    chunk->copy = NULL;
    chunk->plan.has_copy = false;
    list_remove(&chunk->copied);
    return frame;
}

void copies_forget(struct chunk *chunk) {
    struct frame *frame = copies_take(chunk);
    if (frame)
        frames_give(&chunk->block->pager->frames, frame);
}

/* A chunk that streams through the device leaves soon after its use, and this one has stayed. */
static bool is_useless(const struct chunk *chunk) {
    const struct planner *planner = &chunk->block->pager->planner;
    return chunk->plan.is_blank ||
           planner->now - chunk->plan.copy_time > planner->forecast.long_gap ||
           copies_written(chunk).size > chunk->copy->size / 2;
}

/* The oldest go first: their chunks have stayed longest, and are the least likely to leave. */
bool copies_make_way(struct pager *pager, size_t size, bool must) {
    const struct frames *frames = &pager->frames;
    size_t before = pager->copied.length;
    uint64_t excess = less_or_zero(frames->host_bytes - frames->spares[false].bytes + size,
                                   state_host_bound(pager));
    if (!must && frames_spare_sizes(frames, false) & size_bit(size))
        return false;
    EACH_CHUNK_ON(chunk, pager->copied, copied) {
        if (!must && chunk->copy->size == size && is_useless(chunk)) {
            copies_forget(chunk);
            return true;
        }
    }
    EACH_CHUNK_ON(chunk, pager->copied, copied) {
        if (!must && excess == 0)
            break;
        excess = less_or_zero(excess, chunk->copy->size);
        copies_forget(chunk);
    }
    return pager->copied.length < before;
}
