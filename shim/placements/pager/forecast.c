#include "shim/placements/pager/forecast.h"

#include "shim/base/hash.h"
#include "shim/base/pages.h"

enum { MAX_GAP = (1 << (32 - FORECAST_KERNEL_BITS)) - 1, LEAST_FIRST_GAP = 256 };

void forecast_begin(struct forecast *forecast, uint64_t signature) {
    uint64_t history = signature;
    for (size_t i = FORECAST_DEPTH - 1; i > 0; i--) {
        forecast->recent[i] = forecast->recent[i - 1];
        history = hash_word(history + forecast->recent[i]);
    }
    forecast->recent[0] = signature;
    forecast->contexts[0] = history;
    forecast->contexts[1] = signature;
}

static uint32_t tag_of(uint64_t key) {
    return (uint32_t)(key >> 32) | 1;
}

/* The lesson with this key, else the one that it should replace. */
static struct lesson *find(struct forecast *forecast, uint64_t key, uint64_t now) {
    struct lesson *set = forecast->lessons[key % FORECAST_SETS];
    for (size_t way = 0; way < FORECAST_WAYS; way++) {
        if (set[way].tag == tag_of(key) || set[way].tag == 0)
            return &set[way];
    }
    return &set[now % FORECAST_WAYS];
}

void forecast_use(struct forecast *forecast, struct chunk *chunk, uint64_t now, unsigned kernel) {
    if (chunk->keys[0]) {
        chunk->last_gap = LESSER(now - chunk->last_use, MAX_GAP);
        for (size_t i = 0; i < FORECAST_KEYS; i++)
            *find(forecast, chunk->keys[i], now) =
                (struct lesson){tag_of(chunk->keys[i]), chunk->last_gap, kernel};
    }
    chunk->last_use = now;
    /* One use may be part of a long loop, where what was used last is needed last. */
    chunk->next_use = now + (chunk->last_gap ?: 4 * now + LEAST_FIRST_GAP);
    chunk->next_kernel = kernel;
    for (size_t i = FORECAST_KEYS; i-- > 0;) {
        chunk->keys[i] = hash_word(forecast->contexts[i] + chunk->range.base);
        const struct lesson *lesson = find(forecast, chunk->keys[i], now);
        if (lesson->tag == tag_of(chunk->keys[i])) {
            chunk->next_use = now + lesson->gap;
            chunk->next_kernel = lesson->kernel;
        }
    }
}
