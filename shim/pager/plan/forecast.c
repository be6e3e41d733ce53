#include "shim/pager/plan/forecast.h"

#include <string.h>

#include "shim/base/hash.h"
#include "shim/base/pages.h"

enum { MAX_GAP = (1 << (32 - FORECAST_KERNEL_BITS)) - 1, LEAST_FIRST_GAP = 256 };
/* A signature is shifted out of the history after six launches. */
enum { HISTORY_SHIFT = 11 };

void forecast_begin(struct forecast *forecast, uint64_t signature) {
    forecast->contexts[0] = forecast->contexts[0] << HISTORY_SHIFT ^ signature;
    forecast->contexts[1] = signature;
}

/* The lesson of this chunk in this context. Without one, NULL, or with `victim` a new one. */
static inline struct lesson *find(struct forecast *forecast, const struct plan_chunk *chunk,
                                  uint64_t context, const uint64_t *victim) {
    uint64_t key = hash_word(context + chunk->range.base);
    uint32_t tag = (uint32_t)(key >> 38) | 1;
    struct lesson *set = forecast->lessons[key % FORECAST_SETS], *lesson = set;
    for (; lesson < set + FORECAST_WAYS && lesson->tag != 0; lesson++) {
        if (lesson->tag == tag)
            return lesson;
    }
    if (!victim)
        return NULL;
    if (lesson == set + FORECAST_WAYS)
        lesson = &set[*victim % FORECAST_WAYS];
    *lesson = (struct lesson){.tag = tag};
    return lesson;
}

static unsigned bits_of(uint64_t gap) {
    return 64 - (unsigned)__builtin_clzll(gap | 1);
}

static uint32_t gap_of(unsigned bits) {
    return (1U << bits) >> 1;
}

/* A settled loop has nothing to teach, and each lesson written is a cache miss. */
static void learn(struct forecast *forecast, const struct plan_chunk *chunk, uint64_t now,
                  unsigned kernel) {
    const struct expectation *expected = &chunk->next_use;
    bool was_right = expected->is_well_known && expected->time == now &&
                     expected->kernel == kernel && expected->finds_blank == chunk->is_blank;
    for (size_t i = 0; !was_right && i < FORECAST_CONTEXTS; i++) {
        struct lesson *lesson = find(forecast, chunk, chunk->contexts[i], &now);
        lesson->gap = chunk->last_gap;
        lesson->kernel = kernel;
        lesson->finds_blank = chunk->is_blank;
    }
    unsigned bits = bits_of(chunk->last_gap);
    for (size_t i = 0; chunk->expected_gap != gap_of(bits) && i < FORECAST_CONTEXTS; i++) {
        struct lesson *lesson = find(forecast, chunk, chunk->earlier_contexts[i], NULL);
        if (lesson)
            lesson->following_gap_bits = bits;
    }
}

static struct expectation recall(struct forecast *forecast, const struct plan_chunk *chunk,
                                 uint64_t now, unsigned kernel) {
    for (size_t i = 0; i < FORECAST_CONTEXTS; i++) {
        const struct lesson *lesson = find(forecast, chunk, chunk->contexts[i], NULL);
        if (lesson)
            return (struct expectation){now + lesson->gap, lesson->kernel,
                                        gap_of(lesson->following_gap_bits), lesson->finds_blank,
                                        i == 0};
    }
    /* One use may be part of a long loop, where what was used last is needed last. */
    return (struct expectation){.time = now + (chunk->last_gap ?: 4 * now + LEAST_FIRST_GAP),
                                .kernel = kernel};
}

void forecast_use(struct forecast *forecast, struct plan_chunk *chunk, uint64_t now,
                  unsigned kernel) {
    if (chunk->contexts[0]) {
        chunk->last_gap = LESSER(now - chunk->last_use, MAX_GAP);
        chunk->long_gap = GREATER(chunk->last_gap, chunk->long_gap - chunk->long_gap / 16);
        learn(forecast, chunk, now, kernel);
    }
    chunk->last_use = now;
    chunk->expected_gap = chunk->next_use.is_well_known ? chunk->next_use.following_gap : 0;
    memcpy(chunk->earlier_contexts, chunk->contexts, sizeof chunk->contexts);
    memcpy(chunk->contexts, forecast->contexts, sizeof chunk->contexts);
    chunk->next_use = recall(forecast, chunk, now, kernel);
}
