#include "shim/placements/residency.h"

#include "shim/base/clock.h"
#include "shim/base/lock.h"
#include "shim/base/scope.h"
#include "shim/pager/plan/schedule.h"
#include "shim/placements/budget.h"
#include "shim/placements/packing.h"
#include "shim/placements/registry.h"
#include "shim/placements/residency/moves.h"

/* These belong to no card until a launch names them. */
static struct block_queue unsent;

/* The functions from here to residency_forget need LOCK_REGISTRY. A slab moves as one. */
static struct block *memory_at(uintptr_t address) {
    struct block *block = registry_at(address);
    return block && !block->freed ? packing_memory(block) : NULL;
}

/* True if the block is on a card's books already, as a paged one is that comes from the cache. */
static bool revive(struct block *memory) {
    struct resident *resident = memory->resident;
    if (resident && resident->is_freed) {
        resident->is_freed = false;
        card_post_news(resident, true);
    }
    return resident != NULL;
}

/* A heap block that is not paged is left out: the CPU uses it all the time, unseen. */
static void note_return(const struct block *block, uintptr_t start, uintptr_t end) {
    if (block && block->resident && (block->verdict.is_paged || !block_is_heap(block))) {
        interval_widen(&block->resident->returned, start, end);
        card_post_news(block->resident, true);
    }
}

void residency_note_touch(const struct block *block) {
    note_return(block, block->range.base, range_end(&block->range));
}

void residency_await_launch(struct block *block) {
    struct block *memory = packing_memory(block);
    if (block->verdict.prefetch == PREFETCH_NONE || !memory)
        return;
    if (!revive(memory))
        block_enqueue(memory, &unsent, memory->size);
    else if (block_is_heap(block))
        residency_note_touch(block);
}

static void detach(struct block *block) {
    if (block->resident) {
        block->resident->block = NULL;
        card_post_news(block->resident, false);
        block->resident = NULL;
    }
}

/* The driver can push a cached block out, but vram_limit counts it until then. */
void residency_note_free(struct block *block) {
    if (block->resident && block->resident->is_paged) {
        block->resident->is_freed = true;
        card_post_news(block->resident, false);
    } else {
        detach(block);
    }
}

void residency_forget(struct block *block) {
    if (block->resident) {
        lock(LOCK_REGISTRY);
        detach(block);
        unlock(LOCK_REGISTRY);
    }
    for (uint64_t start = 0;
         block->is_moving && clock_wait_on(start = start ?: clock_nanoseconds());)
        continue;
}

void residency_forget_context(const struct gpu_context *context) {
    struct card *card = card_of(context, false);
    if (card && card_lock(card)) {
        card->marks = (struct marks){0};
        card_unlock(card);
    }
}

bool residency_is_paging(void) {
    return cards_overflowing > 0;
}

bool residency_launch_matters(void) {
    return !list_is_empty(&unsent.list) || cards_overflowing > 0 || cards_news > 0;
}

static void resend(struct mover *mover, struct resident *resident, struct interval returned) {
    struct range whole = resident_range(resident),
                 part = {.base = GREATER(returned.low, whole.base)};
    part.size = less_or_zero(LESSER(returned.high, range_end(&whole)), part.base);
    EACH_PLAN_CHUNK_IN(chunk, &mover->card->planner, part) {
        uintptr_t start = GREATER(part.base, chunk->range.base);
        uintptr_t end = LESSER(range_end(&part), range_end(&chunk->range));
        if (chunk->is.on_device && start < end)
            mover_resend(mover, resident, (struct range){.base = start, .size = end - start});
    }
    mover_flush(mover);
}

/* Takes in what others have noted without the card's lock. Pages that have come to the host go back
 * only for a launch, as more copies may follow. */
static void read_news(struct mover *mover, bool is_launch) {
    struct card *card = mover->card;
    lock(LOCK_REGISTRY);
    for (size_t left = card->news.length; left > 0; left--) {
        struct resident *resident = CONTAINER(card->news.first, struct resident, news);
        struct interval returned = resident->returned;
        bool has_returned = returned.high && resident->block && !resident->is_freed;
        if (has_returned && !is_launch) {
            list_append(&card->news, &resident->news);
        } else {
            card_post_news(resident, false);
            list_remove(&resident->news);
            resident->returned.high = has_returned ? 0 : returned.high;
        }
        if (!resident->block)
            card_remove(resident);
        else if (resident->is_paged)
            card_set_wanted(resident, !resident->is_freed);
        if (has_returned && is_launch) {
            unlock(LOCK_REGISTRY);
            resend(mover, resident, returned);
            lock(LOCK_REGISTRY);
        }
    }
    unlock(LOCK_REGISTRY);
}

/* A prefetch that waits would hold the launch up behind all of its stream, so it gets another. */
static bool begin_moves(struct mover *mover, const struct gpu_context *context, void *stream,
                        struct gpu_saved *saved) {
    const struct gpu_vendor *vendor = context->vendor;
    *mover = (struct mover){.card = card_of(context, true), .context = context, .stream = stream};
    if (!mover->card || vendor->enter(context, saved) != GPU_OK)
        return false;
    bool is_captured = stream && vendor->is_capturing(stream);
    if (!is_captured && (!stream || vendor->prefetch_waits) &&
        gpu_side_stream(context, &mover->stream) != GPU_OK) {
        tally_count(COUNTER_FAILED_HINTS, 1);
    } else if (!is_captured && card_lock(mover->card)) {
        read_news(mover, stream != NULL);
        return true;
    }
    vendor->leave(saved);
    return false;
}

static void end_moves(struct mover *mover, const struct gpu_saved *saved) {
    mover_flush(mover);
    card_unlock(mover->card);
    mover->context->vendor->leave(saved);
}

static void refresh_budget(const struct mover *mover) {
    lock(LOCK_REGISTRY);
    uint64_t bytes = unsent.bytes;
    unlock(LOCK_REGISTRY);
    card_refresh_budget(mover->card, mover->context, bytes);
}

static bool fits(const struct planner *planner, uint64_t bytes) {
    return planner->device_bytes + bytes <= planner->budget;
}

void residency_send(struct block *block) {
    struct mover mover;
    struct gpu_saved saved;
    lock(LOCK_REGISTRY);
    struct block *memory = packing_memory(block);
    bool is_new = memory && !revive(memory);
    unlock(LOCK_REGISTRY);
    if (!is_new)
        return;
    bool can_move = begin_moves(&mover, &block->owner, NULL, &saved);
    lock(LOCK_REGISTRY);
    struct resident *resident = can_move && !memory->resident ? card_add(mover.card, memory) : NULL;
    if (!resident && block->verdict.is_paged)
        residency_await_launch(block);
    unlock(LOCK_REGISTRY);
    if (resident) {
        struct planner *planner = &mover.card->planner;
        /* Launches are not watched for the sake of a managed block: faults move it from now on. */
        mover.keeps_block_whole = resident->array.is_fixed = !resident->is_paged;
        card_set_wanted(resident, resident->is_paged);
        refresh_budget(&mover);
        if (!resident->is_paged && planner->total_bytes > planner->budget)
            paging_announce(&block->owner, planner->total_bytes, planner->budget, PAGED_BY_DRIVER);
        for (struct plan_chunk *chunk = planner_find(planner, memory->range.base);
             chunk && fits(planner, chunk->range.size); chunk = chunk->next)
            mover_move(&mover, chunk);
        mover_flush(&mover);
        /* With XNACK off no fault would, so a launch must. */
        if (mover.has_failed) {
            resident->array.is_fixed = false;
            card_set_wanted(resident, true);
        }
    }
    if (can_move)
        end_moves(&mover, &saved);
}

/* Through HSA no launch can be read, and OpenMP's kernels work on copies of the heap's arrays. */
static bool goes_unnamed(const struct block *block, const struct gpu_context *context) {
    if (block->context.vendor->id != context->vendor->id)
        return false;
    if (!block_is_heap(block))
        return block->context.device == context->device;
    return !context->vendor->is_beneath_hip || block->verdict.is_paged ||
           block->intent.prefetch != PREFETCH_AUTO;
}

/* The caller holds LOCK_REGISTRY. `index` goes through the launch's pointers. */
static struct block *next_unsent(const struct gpu_context *context, const struct use *use,
                                 size_t *index) {
    while (use && *index < use->count) {
        struct block *block = memory_at(use->addresses[(*index)++]);
        if (block && block_is_in(block, &unsent) &&
            block->context.vendor->id == context->vendor->id)
            return block;
    }
    struct block *block = use ? NULL : block_of(unsent.list.first);
    while (block && !goes_unnamed(block, context))
        block = block_of(block->link.next);
    return block;
}

/* With no `card` it only says whether there are any. */
static bool take_unsent(struct card *card, const struct gpu_context *context,
                        const struct use *use) {
    size_t index = 0;
    lock(LOCK_REGISTRY);
    struct block *block = next_unsent(context, use, &index);
    bool has_any = block != NULL;
    for (; card && block; block = next_unsent(context, use, &index)) {
        block_leave_queue(block);
        card_add(card, block);
    }
    unlock(LOCK_REGISTRY);
    return has_any;
}

static void fill_card(struct mover *mover) {
    struct card *card = mover->card;
    while (card->absent.first && !mover->has_failed) {
        struct resident_chunk *chunk = CONTAINER(card->absent.first, struct resident_chunk, absent);
        if (!fits(&card->planner, chunk->plan.range.size))
            return;
        mover_move(mover, &chunk->plan);
    }
}

/* The time after the last wait for earlier launches counts as a stall. */
static void fetch_wanted(struct mover *mover, const struct use *use) {
    struct card *card = mover->card;
    const struct gpu_vendor *vendor = mover->context->vendor;
    uint64_t start = clock_nanoseconds(), finished = marks_finished(&card->marks, vendor);
    uint64_t waited_until = start;
    mover->is_paging = true;
    for (struct step step; !mover->has_failed &&
                           (step = schedule_wanted(&card->planner, finished)).kind != STEP_NONE;) {
        if (step.kind == STEP_WAIT) {
            mover_flush(mover);
            marks_wait(&card->marks, vendor);
            finished = marks_finished(&card->marks, vendor);
            waited_until = clock_nanoseconds();
            continue;
        }
        mover_move(mover, step.chunk);
    }
    mover_flush(mover);
    mover->is_paging = false;
    if (!card->has_paged)
        return;
    tally_count(COUNTER_PAGING_MICROSECONDS, (clock_nanoseconds() - start) / MICROSECOND);
    paging_tally_stall(use, clock_nanoseconds() - waited_until);
}

/* Gives the launch's time, if its end matters. No kernel is timed, so the planner is told to fetch
 * all that one names. */
static uint64_t follow_plan(struct mover *mover, struct use use, bool knows_budget) {
    struct planner *planner = &mover->card->planner;
    use.is_prefetch = use.is_known = true;
    if (!planner_observe(planner, &use))
        return 0;
    if (planner->wanted.first && !knows_budget)
        refresh_budget(mover);
    if (planner->wanted.first)
        fetch_wanted(mover, &use);
    planner_admit(planner);
    if (mover->card->has_paged && planner->bytes_on_host > 0)
        paging_tally_in_place(planner, &use);
    return mover->context->vendor->prefetch_waits ? planner->now : 0;
}

void residency_begin(struct residency_launch *launch, const struct gpu_vendor *vendor, void *stream,
                     const struct use *use) {
    struct gpu_context *context = &launch->context;
    const struct capabilities *gpu;
    if ((use && use->count == 0 && cards_news == 0) || vendor->locate(stream, context) != GPU_OK ||
        !(gpu = gpu_capabilities(vendor, context->device)) || !gpu->concurrent_managed)
        return;
    struct card *card = card_of(context, false);
    struct mover mover;
    struct gpu_saved saved;
    bool has_work = card && !(list_is_empty(&card->absent) && list_is_empty(&card->news));
    if (!(has_work || take_unsent(NULL, context, use)) ||
        !begin_moves(&mover, context, stream, &saved))
        return;
    card = mover.card;
    bool has_grown = take_unsent(card, context, use);
    if (has_grown)
        refresh_budget(&mover);
    bool has_choice = use && card->absent_bytes > 0 && !fits(&card->planner, card->absent_bytes);
    if (has_choice && !card->knows_launches && vendor->prefetch_waits)
        marks_add(&card->marks, vendor, stream, planner_assume_unbounded(&card->planner));
    card->knows_launches = has_choice;
    if (has_choice)
        launch->time = follow_plan(&mover, *use, has_grown);
    if (!has_choice || has_grown)
        fill_card(&mover);
    paging_tally_kernel(context, card->wanted_bytes, card->planner.budget);
    end_moves(&mover, &saved);
}

void residency_end(const struct residency_launch *launch, void *stream) {
    const struct gpu_vendor *vendor = launch->context.vendor;
    struct card *card = card_of(&launch->context, false);
    struct gpu_saved saved;
    struct scope scope = scope_enter();
    if (vendor->enter(&launch->context, &saved) == GPU_OK) {
        if (card_lock(card)) {
            marks_add(&card->marks, vendor, stream, launch->time);
            card_unlock(card);
        }
        vendor->leave(&saved);
    }
    scope_leave(scope);
}

void residency_note_return(uintptr_t address, size_t size) {
    const size_t moved_by_a_fault = 2 * MIB;
    if (!registry_may_cover(address))
        return;
    lock(LOCK_REGISTRY);
    note_return(memory_at(address), round_down(address, moved_by_a_fault),
                size ? round_up(address + size, moved_by_a_fault) : UINTPTR_MAX);
    unlock(LOCK_REGISTRY);
}

void residency_send_back(uintptr_t address) {
    lock(LOCK_REGISTRY);
    struct block *block = registry_at(address);
    if (block && !block->freed && block->resident) {
        detach(block);
        residency_await_launch(block);
    }
    unlock(LOCK_REGISTRY);
}

static uint64_t evict_oldest(struct mover *mover, uint64_t bytes) {
    uint64_t moved = 0;
    struct list *on_device = &mover->card->planner.on_device;
    while (moved < bytes && on_device->first && !mover->has_failed) {
        struct plan_chunk *chunk = PLAN_CHUNK_OF(on_device->first, side);
        moved += chunk->range.size;
        mover_move(mover, chunk);
    }
    mover_flush(mover);
    return moved;
}

bool residency_evict(const struct gpu_context *context, uint64_t bytes) {
    const struct card *card = card_of(context, false);
    struct mover mover;
    struct gpu_saved saved;
    if (!card || list_is_empty(&card->planner.on_device) ||
        !begin_moves(&mover, context, NULL, &saved))
        return false;
    bool has_moved = evict_oldest(&mover, bytes) > 0;
    /* One that waits has ended, unless it is held up, perhaps by this very thread. */
    if (!context->vendor->prefetch_waits)
        context->vendor->wait_for_stream(mover.stream);
    end_moves(&mover, &saved);
    return has_moved;
}

/* AMD's driver would push prefetched pages out by itself, and tell nobody which. Small blocks are
 * left to the headroom. */
void residency_make_way(const struct gpu_context *context, uint64_t bytes) {
    struct card *card = card_of(context, false);
    struct mover mover;
    struct gpu_saved saved;
    if (bytes < SMALLEST_CHUNK || !card || !card->has_paged ||
        !begin_moves(&mover, context, NULL, &saved))
        return;
    refresh_budget(&mover);
    if (bytes <= card->capacity) {
        struct planner *planner = &card->planner;
        uint64_t headroom = budget_headroom(gpu_capabilities(context->vendor, context->device));
        planner->budget = LESSER(planner->budget, less_or_zero(card->capacity - bytes, headroom));
        evict_oldest(&mover, less_or_zero(planner->device_bytes, planner->budget));
    }
    end_moves(&mover, &saved);
}
