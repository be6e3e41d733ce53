#include "shim/placements/pager/mover.h"

#include "shim/base/clock.h"
#include "shim/base/log.h"
#include "shim/report/tally.h"

/* A copy takes a millisecond. Only one that is stuck behind the program's work takes this long. */
#define COPY_PATIENCE (2 * SECOND)

static void note_mapped(struct page *page, bool is_mapped) {
    struct paged *paged = paged_of(page->chunk.array);
    page->is_mapped = is_mapped;
    paged->unmapped += is_mapped ? -1 : 1;
    paged->pager->unmapped += is_mapped ? -1 : 1;
}

int mover_map(struct page *page) {
    list_remove(&page->landed);
    if (page->is_mapped)
        return GPU_OK;
    int status = frames_map(&paged_of(page->chunk.array)->pager->frames, page->frame,
                            page->chunk.range.base);
    if (status == GPU_OK)
        note_mapped(page, true);
    return status;
}

int mover_unmap(struct page *page) {
    list_remove(&page->landed);
    if (!page->is_mapped)
        return GPU_OK;
    int status = PERSIST(cuda.cuMemUnmap(page->chunk.range.base, page->chunk.range.size));
    if (status == GPU_OK)
        note_mapped(page, false);
    return status;
}

/* The program will hear of these two from its own calls. */
static bool is_worth_telling(int status) {
    return status != GPU_OK && status != GPU_ILLEGAL_ADDRESS && status != GPU_SHUT_DOWN;
}

static void map_or_tell(struct page *page) {
    int status = mover_map(page);
    if (is_worth_telling(status))
        log_warn_once("the driver will not map a paged block again (error %d): its contents are "
                      "kept, but the GPU cannot reach them until it does",
                      status);
}

static int prepare(struct pager *pager, struct lane *lane, struct move *move) {
    int status =
        lane->stream ? GPU_OK : cuda.cuStreamCreate(&lane->stream, CUDA_STREAM_NON_BLOCKING);
    if (status == GPU_OK && !move->event)
        status = cuda.cuEventCreate(&move->event, CUDA_EVENT_NO_TIMING);
    return status ?: frames_open_alias(&pager->frames, move->source) ?: frames_open_alias(&pager->frames, move->target);
}

/* Making a device frame would wait for a copy out as well, and cost more. */
static bool is_frame_coming(const struct pager *pager, size_t size) {
    const struct lane *lane = &pager->lanes[false];
    for (unsigned i = 0; i < lane->count; i++) {
        const struct move *move = &lane->moves[(lane->first + i) % LANE_LENGTH];
        if (move->page && move->source->size == size)
            return !(frames_spare_sizes(&pager->frames, true) & size_bit(size));
    }
    return false;
}

int mover_start(struct pager *pager, struct page *page) {
    bool inward = !page->frame->on_device;
    struct lane *lane = &pager->lanes[inward];
    size_t size = page->frame->size;
    if (lane->failure != GPU_OK)
        mover_poll(pager);
    if (lane->failure != GPU_OK) {
        if (lane->failure != GPU_NOT_READY && is_worth_telling(lane->failure))
            log_warn_once("the driver does not say when a move has ended (error %d), so paged "
                          "blocks are used where they are",
                          lane->failure);
        return lane->failure;
    }
    if (page->move || lane->count == LANE_LENGTH ||
        (inward && (frames_in_use_on_device(&pager->frames) + size > pager->limit ||
                    is_frame_coming(pager, size))))
        return GPU_NOT_READY;
    struct move *move = &lane->moves[(lane->first + lane->count) % LANE_LENGTH];
    *move = (struct move){.source = page->frame, .event = move->event};
    int status = frames_take(&pager->frames, inward, size, pager->limit, &move->target);
    if (status != GPU_OK)
        return status;
    status = prepare(pager, lane, move) ?: mover_unmap(page)
                 ?: cuda.cuMemcpyAsync(move->target->alias, move->source->alias, size, lane->stream);
    if (status != GPU_OK) {
        frames_give(&pager->frames, move->target);
        map_or_tell(page);
        return status;
    }
    move->is_recorded = cuda.cuEventRecord(move->event, lane->stream) == GPU_OK;
    move->source->readers++;
    if (lane->count++ == 0)
        lane->since = clock_nanoseconds();
    move->page = page;
    page->move = move;
    page->chunk.is_moving = true;
    planner_set_side(&pager->planner, &page->chunk, inward);
    return GPU_OK;
}

static void detach_move(struct page *page) {
    page->move->page = NULL;
    page->move = NULL;
    page->chunk.is_moving = false;
}

void mover_call_off(struct pager *pager, struct page *page) {
    if (page->move) {
        detach_move(page);
        planner_set_side(&pager->planner, &page->chunk, page->frame->on_device);
    }
}

static void end_oldest(struct pager *pager, struct lane *lane) {
    struct move *move = &lane->moves[lane->first];
    struct page *page = move->page;
    lane->first = (lane->first + 1) % LANE_LENGTH;
    lane->count--;
    lane->since = clock_nanoseconds();
    move->source->readers--;
    frames_give(&pager->frames, page ? move->source : move->target);
    if (!page)
        return;
    page->frame = move->target;
    detach_move(page);
    tally_count(page->frame->on_device ? COUNTER_PAGED_IN_BYTES : COUNTER_PAGED_OUT_BYTES,
                page->frame->size);
    /* Mapping host memory is the slowest step. `overlap` puts it off until a work names the block,
     * unless no kernel ever has: then a hidden pointer is the likely way to it. */
    if (page->frame->on_device || !pager->planner.overlaps ||
        !page->chunk.array->is_named_by_kernel)
        list_append(&pager->landed, &page->landed);
}

static bool poll_lane(struct pager *pager, struct lane *lane) {
    if (lane->count == 0)
        return false;
    struct move *move = &lane->moves[lane->first];
    int status = move->is_recorded ? GPU_OK : cuda.cuEventRecord(move->event, lane->stream);
    move->is_recorded = status == GPU_OK;
    status = status ?: cuda.cuEventQuery(move->event);
    bool is_under_way =
        status == GPU_NOT_READY && clock_nanoseconds() - lane->since < COPY_PATIENCE;
    if (status == GPU_NOT_READY && !is_under_way && lane->failure == GPU_OK)
        tally_count(COUNTER_PAGING_TIMEOUTS, 1);
    lane->failure = is_under_way ? GPU_OK : status;
    if (status == GPU_OK)
        end_oldest(pager, lane);
    for (unsigned i = 0; lane->failure != GPU_OK && i < lane->count; i++) {
        struct page *page = lane->moves[(lane->first + i) % LANE_LENGTH].page;
        if (page) {
            mover_call_off(pager, page);
            map_or_tell(page);
        }
    }
    return status == GPU_OK;
}

bool mover_poll(struct pager *pager) {
    bool has_ended = poll_lane(pager, &pager->lanes[false]);
    return poll_lane(pager, &pager->lanes[true]) || has_ended;
}

static struct page *landed_page(struct link *link) {
    return CONTAINER(link, struct page, landed);
}

/* The driver ends no mapping until the copy out that is under way has ended. Mapping host memory
 * takes that long anyway; mapping device memory takes a twentieth of it. */
bool mover_map_landed(struct pager *pager) {
    struct link *link = pager->landed.first;
    while (link && mover_is_sending_out(pager) && landed_page(link)->frame->on_device)
        link = link->next;
    if (link)
        map_or_tell(landed_page(link));
    return link != NULL;
}

bool mover_is_busy(const struct pager *pager) {
    return lane_is_moving(&pager->lanes[false]) || lane_is_moving(&pager->lanes[true]);
}

static void settle_page(struct pager *pager, struct page *page) {
    while (page->move) {
        const struct lane *lane = &pager->lanes[page->move->target->on_device];
        if (!mover_poll(pager) && !mover_map_landed(pager))
            clock_pause(clock_nanoseconds() - lane->since);
    }
    map_or_tell(page);
}

void mover_settle(struct paged *paged) {
    for (struct page *page = paged->pages; page && paged->unmapped > 0; page = page->next)
        settle_page(paged->pager, page);
    while (mover_map_landed(paged->pager)) {
    }
}

void mover_fix(struct paged *paged) {
    paged->array.is_fixed = true;
    mover_settle(paged);
}

static void settle_moves(struct pager *pager, bool spares_named) {
    for (struct lane *lane = pager->lanes; lane < pager->lanes + 2; lane++) {
        for (unsigned i = 0; i < LANE_LENGTH; i++) {
            struct page *page = lane->moves[i].page;
            if (page && !(spares_named && page->chunk.array->is_named_by_kernel))
                settle_page(pager, page);
        }
    }
    while (pager->landed.first)
        map_or_tell(landed_page(pager->landed.first));
}

void mover_settle_unnamed(struct pager *pager) {
    settle_moves(pager, true);
}

void mover_settle_all(struct pager *pager) {
    settle_moves(pager, false);
    for (struct range *range = pager->unmapped > 0 ? ranges_from(&pager->planner.chunks, 0) : NULL;
         range && pager->unmapped > 0;
         range = ranges_from(&pager->planner.chunks, range_end(range)))
        map_or_tell(page_of(CONTAINER(range, struct chunk, range)));
}

void mover_forget_home(struct pager *pager) {
    for (struct lane *lane = pager->lanes; lane < pager->lanes + 2; lane++) {
        while (lane->count > 0) {
            if (lane->moves[lane->first].page)
                mover_call_off(pager, lane->moves[lane->first].page);
            end_oldest(pager, lane);
        }
        *lane = (struct lane){0};
    }
}
