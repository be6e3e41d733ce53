#include "shim/placements/pool/sizing.h"

#include "policy/amount.h"
#include "shim/base/pages.h"
#include "shim/base/settings.h"
#include "shim/pager/pager.h"

#define LARGEST_CHUNK (32 * MIB)
enum { FEWEST_CHUNKS = 16 };

size_t sizing_chunk(const struct gpu_context *context) {
    uint64_t card = gpu_capabilities(context->vendor, context->device)->memory;
    uint64_t limit = LESSER(card, limit_bytes(settings.vram_limit, card, card));
    size_t chunk = PAGER_GRANULE;
    while (chunk < LARGEST_CHUNK && 2 * chunk * FEWEST_CHUNKS <= limit)
        chunk *= 2;
    return chunk;
}

/* An arena doubles, by at most 16 chunks of the largest size and by far less under a small limit.
 * Sizes recur, so a segment holds a whole number of this request. */
size_t sizing_segment(size_t size, size_t chunk, uint64_t held, uint64_t room) {
    size_t step = LESSER(held, chunk * (chunk / PAGER_GRANULE));
    size_t wanted = round_up(GREATER(size, round_down(step, size)), chunk);
    if (wanted <= room || round_up(size, PAGER_GRANULE) > room)
        return wanted;
    /* Slack must not be what starts the paging. */
    return GREATER(round_down(room, chunk), round_up(size, PAGER_GRANULE));
}
