#include "shim/pager/drops.h"

#include "shim/pager/moves.h"
#include "shim/report/tally.h"

/* A build for tests: what was dropped never comes back by luck. */
static void poison(struct pager *pager, struct frame *frame) {
#ifdef MMSHIM_POISON
    void **stream = &pager->queues[true].stream;
    if ((*stream || pager->vendor->create_stream(stream) == GPU_OK) &&
        frames_open_alias(&pager->frames, frame) == GPU_OK &&
        pager->driver->fill(frame->alias, UINT8_MAX, frame->size, *stream) == GPU_OK)
        pager->vendor->wait_for_stream(*stream);
#else
    (void)pager, (void)frame;
#endif
}

static void lose_frame(struct chunk *chunk) {
    frames_give(&chunk->block->pager->frames, chunk->frame);
    chunk->frame = NULL;
    chunk_apply(chunk, EVENT_DROP);
}

/* The chunk is unmapped, and its bytes do not matter. `frame` may be NULL. */
static void replace_frame(struct chunk *chunk, struct frame *frame) {
    struct pager *pager = chunk->block->pager;
    if (chunk->frame) {
        tally_count(COUNTER_DROPPED_BYTES, chunk->frame->size);
        lose_frame(chunk);
    }
    if (!frame)
        return;
    poison(pager, frame);
    chunk->frame = frame;
    chunk_apply(chunk, frame->on_device ? EVENT_GAIN_DEVICE_FRAME : EVENT_GAIN_HOST_FRAME);
}

int drops_refill(struct chunk *chunk) {
    struct pager *pager = chunk->block->pager;
    struct frame *frame;
    size_t size = chunk->plan.range.size;
    int status = moves_take_frame(pager, true, size, &frame);
    if (status != GPU_OK)
        status = PERSIST(moves_take_frame(pager, false, size, &frame));
    if (status == GPU_OK)
        replace_frame(chunk, frame);
    return status == FRAMES_PAST_HOST_LIMIT ? GPU_OUT_OF_MEMORY : status;
}

bool drops_is_blank(const struct chunk *chunk) {
    return chunk->residency == CHUNK_EMPTY ||
           (chunk->plan.is_blank && !chunk->block->has_pages && !chunk->move);
}

/* A chunk that the CPU may touch always has a frame. */
int drops_move_blank(struct chunk *chunk, bool inward) {
    struct pager *pager = chunk->block->pager;
    struct frame *frame = NULL;
    int status = inward || chunk->block->is_touchable
                     ? moves_take_frame(pager, inward, chunk->plan.range.size, &frame)
                     : GPU_OK;
    status = status ?: moves_unmap(chunk);
    if (status == GPU_OK && drops_is_blank(chunk))
        replace_frame(chunk, frame);
    else if (frame)
        frames_give(&pager->frames, frame);
    if (status == GPU_OK)
        moves_land(chunk);
    return status;
}

void drops_from_host(struct chunk *chunk) {
    if (!chunk->block->is_touchable && drops_is_blank(chunk))
        drops_move_blank(chunk, false);
}

void drops_leave_clean(struct chunk *chunk, struct frame *copy) {
    costs_note_move(&chunk->block->pager->planner.costs, copy->size / MIB * COSTS_LINK, copy->size);
    lose_frame(chunk);
    chunk->frame = copy;
    chunk_apply(chunk, EVENT_GAIN_HOST_FRAME);
    moves_land(chunk);
}
