#include "shim/pager/plan/guesses.h"

#include "shim/base/hash.h"
#include "shim/pager/plan/planner.h"

enum { START_LIFETIME = 1 << 14, SURE_LEAD = 8, MOST_LEAD = 16, UNLIKELY_FACTOR = 8 };

static bool has_start(const struct planner *planner, const struct plan_chunk *chunk) {
    return chunk->first_start && planner->now - chunk->start_time < START_LIFETIME;
}

void guesses_note_start(const struct planner *planner, struct plan_chunk *chunk,
                        uintptr_t address) {
    if (!has_start(planner, chunk))
        chunk->first_start = chunk->last_start = address;
    chunk->first_start = LESSER(chunk->first_start, address);
    chunk->last_start = GREATER(chunk->last_start, address);
    if (address == chunk->first_start)
        chunk->start_time = planner->now;
}

void guesses_note_copy(struct planner *planner, struct plan_chunk *chunk, struct range range) {
    if (range_end(&range) <= range_end(&chunk->range))
        return;
    EACH_PLAN_CHUNK_IN(covered, planner, range) {
        if (covered != chunk && range_end(&covered->range) <= range_end(&range))
            covered->first_start = covered->upload_base = 0;
    }
    chunk->upload_base = range.base;
    chunk->upload_end = range_end(&range);
}

/* To the next start; 0 if there is none. */
static size_t gap_after(const struct planner *planner, const struct plan_chunk *chunk,
                        struct range rest) {
    if (has_start(planner, chunk) && chunk->last_start > rest.base)
        return chunk->last_start - rest.base;
    while ((chunk = planner_after(planner, chunk)) && chunk->range.base < range_end(&rest)) {
        if (has_start(planner, chunk))
            return chunk->first_start - rest.base;
    }
    return 0;
}

static const struct vote *cast_vote(struct guesses *guesses, uint64_t argument, size_t size) {
    uint64_t key = hash_word(argument);
    struct vote *vote = &guesses->votes[key % GUESSES_ARGUMENTS];
    if (vote->tag != key >> 32 || vote->lead == 0)
        *vote = (struct vote){key >> 32, 0, size};
    if (size > 0 && vote->size == size)
        vote->lead += vote->lead < MOST_LEAD;
    else if (size > 0)
        vote->lead--;
    return vote;
}

/* Guessing too little costs far more than too much: the rest is then used where it lies. */
size_t guesses_size(struct planner *planner, const struct plan_chunk *chunk, struct range rest,
                    uint64_t argument) {
    size_t gap = gap_after(planner, chunk, rest), size = gap ?: rest.size;
    const struct vote *vote = cast_vote(&planner->guesses, argument, round_up(gap, MIB));
    bool is_alone = !chunk->array->adjoins && rest.size + SMALLEST_CHUNK > chunk->array->size;
    bool is_last = gap == 0 && !is_alone;
    bool is_too_large = gap > GREATER(UNLIKELY_FACTOR * vote->size, planner->budget / 16) &&
                        vote->lead >= SURE_LEAD;
    if (is_last || is_too_large || vote->size > round_up(size, MIB))
        size = vote->lead > 0 ? vote->size : is_last ? 0 : size;
    if (chunk->upload_base == rest.base)
        size = GREATER(size, chunk->upload_end - rest.base);
    return LESSER(size, rest.size);
}
