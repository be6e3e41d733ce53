#include "shim/pager/plan/forecast.h"

#include <string.h>

#include "shim/base/hash.h"
#include "shim/base/pages.h"

enum {
    MAX_GAP = (1 << 22) - 1,
    LEAST_FIRST_GAP = 256,
    COST_UNIT = 2048,
    MAX_COST = 255 * COST_UNIT
};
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
    uint32_t tag = (uint32_t)(key >> 32) | 1;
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

/* A settled loop has nothing to teach, and each lesson written is a cache miss. */
static void learn_gap(struct forecast *forecast, const struct plan_chunk *chunk, uint64_t now) {
    const struct expectation *expected = &chunk->next_use;
    if (expected->is_well_known && expected->time == now &&
        expected->finds_blank == chunk->is_blank)
        return;
    for (size_t i = 0; i < FORECAST_CONTEXTS; i++) {
        struct lesson *lesson = find(forecast, chunk, chunk->contexts[i], &now);
        lesson->gap = chunk->last_gap;
        lesson->finds_blank = chunk->is_blank;
    }
}

static void begin_burst(struct forecast *forecast, struct plan_chunk *chunk, uint64_t now) {
    struct burst *burst = &chunk->burst;
    uint64_t cost = round_down(burst->cost, COST_UNIT);
    for (size_t i = 0; cost != burst->expected_cost && i < FORECAST_CONTEXTS; i++) {
        struct lesson *lesson = find(forecast, chunk, burst->contexts[i], NULL);
        if (lesson) {
            lesson->knows_cost = true;
            lesson->cost = cost / COST_UNIT;
        }
    }
    /* A use that came early says nothing of the burst that was expected. */
    bool is_due = 2 * (now - chunk->last_use) >= chunk->next_use.time - chunk->last_use;
    *burst = (struct burst){now, 0, 0, is_due ? chunk->next_use.cost : 0, burst->cost, {0}};
    memcpy(burst->contexts, chunk->contexts, sizeof burst->contexts);
}

/* A burst that has cost more than was expected is likely to cost as much again. */
static uint64_t rest_of(const struct burst *burst) {
    if (burst->expected_cost == MAX_COST)
        return MAX_COST;
    return burst->expected_cost > burst->cost ? burst->expected_cost - burst->cost
                                              : (burst->cost - burst->expected_cost) / 2;
}

static struct expectation recall(struct forecast *forecast, const struct plan_chunk *chunk,
                                 uint64_t now) {
    const struct burst *burst = &chunk->burst;
    const struct lesson *lesson = NULL;
    size_t context = 0;
    while (!lesson && context < FORECAST_CONTEXTS)
        lesson = find(forecast, chunk, chunk->contexts[context++], NULL);
    /* One use may be part of a long loop, where what was used last is needed last. */
    uint64_t gap = lesson ? lesson->gap : chunk->last_gap ?: 4 * now + LEAST_FIRST_GAP;
    bool finds_blank = lesson && lesson->finds_blank;
    uint64_t cost = GREATER(burst->cost, burst->last_cost);
    if (gap < forecast->long_gap && !finds_blank)
        cost = rest_of(burst);
    else if (lesson && lesson->knows_cost)
        cost = LESSER((uint64_t)lesson->cost * COST_UNIT, context == 1 ? MAX_COST : cost);
    return (struct expectation){now + gap, cost, finds_blank, lesson && context == 1};
}

void forecast_use(struct forecast *forecast, struct plan_chunk *chunk, uint64_t now,
                  uint64_t cost) {
    struct burst *burst = &chunk->burst;
    if (chunk->contexts[0]) {
        chunk->last_gap = LESSER(now - chunk->last_use, MAX_GAP);
        chunk->long_gap = GREATER(chunk->last_gap, chunk->long_gap - chunk->long_gap / 16);
        learn_gap(forecast, chunk, now);
    }
    if (!chunk->contexts[0] || chunk->is_blank || chunk->last_gap >= forecast->long_gap) {
        begin_burst(forecast, chunk, now);
    } else if (now - burst->start > 2 * forecast->long_gap) {
        /* Light uses that never end must not add up to a heavy one. */
        *burst = (struct burst){now, 0, 0, burst->cost, burst->cost, {0}};
    }
    burst->gap = GREATER(burst->gap, chunk->last_gap);
    burst->cost = LESSER(burst->cost + cost, MAX_COST);
    chunk->last_use = now;
    memcpy(chunk->contexts, forecast->contexts, sizeof chunk->contexts);
    chunk->next_use = recall(forecast, chunk, now);
    bool goes_on = chunk->next_use.time - now < forecast->long_gap && !chunk->next_use.finds_blank;
    chunk->use_cost = cost + (goes_on ? chunk->next_use.cost : 0);
}
