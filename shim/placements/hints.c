#include "shim/placements/hints.h"

#include "shim/base/lock.h"
#include "shim/base/log.h"
#include "shim/base/pages.h"
#include "shim/placements/budget.h"
#include "shim/placements/cache.h"
#include "shim/placements/registry.h"

/* The driver does not say where pages are. This is the guess: what was sent is there, until later
 * prefetches push it out, least recently named first. */
static struct block_queue sent[VENDOR_COUNT][GPU_MAX_DEVICES];
static struct block_queue unsent;

static struct block_queue *sent_to(const struct gpu_site *site) {
    return &sent[site->vendor->id][site->device];
}

static bool count_hint(int status, enum counter counter, const char *what) {
    tally_count(status == GPU_OK ? counter : COUNTER_FAILED_HINTS, 1);
    if (status != GPU_OK)
        log_info("the driver refused %s (error %d)", what, status);
    return status == GPU_OK;
}

void hints_advise(const struct block *block) {
    const struct gpu_vendor *vendor = block->home.vendor;
    unsigned advice = block->verdict.placement == PLACEMENT_PINNED ? 0 : block->verdict.advice;
    struct gpu_visit visit;
    if (!advice || vendor->enter(&block->home, &visit) != GPU_OK)
        return;
    for (unsigned bit = 1; bit <= advice; bit <<= 1) {
        if (advice & bit)
            count_hint(
                vendor->advise(block->range.base, block->range.size, bit, block->site.device),
                COUNTER_ADVICE, "advice");
    }
    vendor->leave(&visit);
}

static void prefetch(const struct gpu_site *site, struct range range, void *stream) {
    if (count_hint(site->vendor->prefetch(range.base, range.size, site->device, stream),
                   COUNTER_PREFETCHES, "a prefetch"))
        tally_count(COUNTER_PREFETCHED_BYTES, range.size);
}

/* What the entered card can hold of routed blocks, with what is there already. Free memory falls
 * for their pages as it does for native blocks, and does so late. So a rise adds to the room, but a
 * fall takes from it only what the routed blocks cannot account for. */
static uint64_t card_room(const struct gpu_site *site) {
    static struct card { uint64_t unused, capacity; } cards[VENDOR_COUNT][GPU_MAX_DEVICES];
    struct card *card = &cards[site->vendor->id][site->device];
    const struct capabilities *gpu = gpu_capabilities(site->vendor, site->device);
    uint64_t unused, headroom = budget_headroom(gpu), cached = cache_managed_bytes(site);
    bool is_known = site->vendor->free_memory(&unused) == GPU_OK;
    lock(LOCK_REGISTRY);
    if (is_known) {
        uint64_t most = unused + sent_to(site)->bytes + unsent.bytes + cached + headroom;
        card->capacity =
            LESSER(card->capacity + less_or_zero(unused, card->unused), LESSER(most, gpu->memory));
        card->unused = unused;
    }
    uint64_t capacity = card->capacity;
    unlock(LOCK_REGISTRY);
    return less_or_zero(capacity, headroom);
}

/* Marks as much of the block as sent as fits beside the others, and gives that part. */
static struct range claim_room(struct block *block, const struct gpu_site *site, uint64_t room) {
    uint64_t left = less_or_zero(room, sent_to(site)->bytes);
    struct range part = {.base = block->range.base,
                         .size = LESSER(block->size, left - left % page_size())};
    block_enqueue(block, sent_to(site), part.size);
    return part;
}

static void prefetch_new_block(struct block *block) {
    const struct gpu_site *home = &block->home;
    struct gpu_visit visit;
    void *stream;
    if (home->vendor->enter(home, &visit) != GPU_OK)
        return;
    if (gpu_side_stream(home, &stream) == GPU_OK) {
        uint64_t room = card_room(home);
        lock(LOCK_REGISTRY);
        struct range part = claim_room(block, home, room);
        unlock(LOCK_REGISTRY);
        if (part.size > 0)
            prefetch(home, part, stream);
    } else {
        tally_count(COUNTER_FAILED_HINTS, 1);
    }
    home->vendor->leave(&visit);
}

void hints_await_launch(struct block *block) {
    if (block->verdict.prefetch != PREFETCH_NONE)
        block_enqueue(block, &unsent, block->size);
}

void hints_at_allocation(struct block *block, bool reused) {
    if (!reused)
        hints_advise(block);
    if (block->verdict.prefetch == PREFETCH_ALLOC) {
        prefetch_new_block(block);
    } else if (block->verdict.prefetch == PREFETCH_LAUNCH) {
        lock(LOCK_REGISTRY);
        hints_await_launch(block);
        unlock(LOCK_REGISTRY);
    }
}

bool hints_launch_matters(void) {
    return !list_is_empty(&unsent.list);
}

static void guess_evicted(struct block *block) {
    if (block->verdict.prefetch == PREFETCH_LAUNCH)
        block_enqueue(block, &unsent, block->size);
    else
        block_leave_queue(block);
}

static bool can_go_to(const struct block *block, const struct gpu_site *site) {
    return block_is_in(block, &unsent) && block->site.vendor == site->vendor;
}

/* Renews the named blocks that are there, and gives their bytes. */
static uint64_t renew_named(const struct gpu_site *site, const uintptr_t *addresses, size_t count,
                            bool *any_missing) {
    struct block_queue renewed = {0};
    lock(LOCK_REGISTRY);
    for (size_t i = 0; i < count; i++) {
        struct block *block = registry_at(addresses[i]);
        if (block && block_is_in(block, sent_to(site)))
            block_enqueue(block, &renewed, block->queued_bytes);
        *any_missing |= block && can_go_to(block, site);
    }
    uint64_t bytes = renewed.bytes;
    for (struct block *block; (block = block_of(renewed.list.first));)
        block_enqueue(block, sent_to(site), block->queued_bytes);
    unlock(LOCK_REGISTRY);
    return bytes;
}

/* `kept` bytes belong to the same kernel, and are not to be pushed out. */
static struct range claim_named(uintptr_t address, const struct gpu_site *site, uint64_t room,
                                uint64_t kept) {
    struct block_queue *there = sent_to(site);
    struct range part = {0};
    lock(LOCK_REGISTRY);
    struct block *block = registry_at(address);
    if (block && can_go_to(block, site) && kept < room) {
        while (there->bytes > kept && there->bytes + block->size > room)
            guess_evicted(block_of(there->list.first));
        part = claim_room(block, site, room);
    }
    unlock(LOCK_REGISTRY);
    return part;
}

static bool claim_any(const struct gpu_site *site, uint64_t room, struct range *part) {
    lock(LOCK_REGISTRY);
    struct block *block = block_of(unsent.list.first);
    while (block && !(can_go_to(block, site) &&
                      (block_is_heap(block) || block->site.device == site->device)))
        block = block_of(block->link.next);
    if (block)
        *part = claim_room(block, site, room);
    unlock(LOCK_REGISTRY);
    return block != NULL;
}

static void send_ahead(const struct gpu_site *site, void *stream, const uintptr_t *addresses,
                       size_t count) {
    bool any_missing = !addresses;
    uint64_t kept = addresses ? renew_named(site, addresses, count, &any_missing) : 0;
    struct gpu_visit visit;
    if (!any_missing || !gpu_capabilities(site->vendor, site->device)->concurrent_managed ||
        site->vendor->enter(site, &visit) != GPU_OK)
        return;
    if (!site->vendor->is_capturing(stream)) {
        uint64_t room = card_room(site);
        struct range part;
        for (size_t i = 0; addresses ? i < count : claim_any(site, room, &part); i++) {
            if (addresses)
                part = claim_named(addresses[i], site, room, kept);
            if (part.size > 0)
                prefetch(site, part, stream);
            kept += part.size;
        }
    }
    site->vendor->leave(&visit);
}

void hints_at_launch(const struct gpu_vendor *vendor, void *stream, const uintptr_t *addresses,
                     size_t count) {
    struct gpu_site site;
    if ((!addresses || count > 0) && vendor->locate(stream, &site) == GPU_OK &&
        gpu_capabilities(vendor, site.device))
        send_ahead(&site, stream, addresses, count);
}

static bool evict_oldest(const struct gpu_site *site, struct range *part) {
    lock(LOCK_REGISTRY);
    struct block *block = block_of(sent_to(site)->list.first);
    if (block) {
        *part = (struct range){.base = block->range.base, .size = block->queued_bytes};
        guess_evicted(block);
    }
    unlock(LOCK_REGISTRY);
    return block != NULL;
}

bool hints_make_room(const struct gpu_site *site, uint64_t bytes) {
    const struct gpu_vendor *vendor = site->vendor;
    struct gpu_visit visit;
    if (list_is_empty(&sent_to(site)->list) || vendor->enter(site, &visit) != GPU_OK)
        return false;
    void *stream;
    uint64_t moved = 0;
    struct range part;
    if (gpu_side_stream(site, &stream) == GPU_OK) {
        while (moved < bytes && evict_oldest(site, &part)) {
            if (part.size > 0 && vendor->prefetch(part.base, part.size, GPU_HOST, stream) == GPU_OK)
                moved += part.size;
        }
        vendor->wait_for_stream(stream);
    }
    vendor->leave(&visit);
    return moved > 0;
}
