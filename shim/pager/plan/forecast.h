/* Learns when each chunk is used next, and how heavily: after the same launches as now, it took so
 * long last time, and the burst of uses that followed cost so much. */
#pragma once

#include "shim/pager/plan/array.h"

enum { FORECAST_SETS = 1 << 16, FORECAST_WAYS = 8 };

struct forecast {
    uint64_t contexts[FORECAST_CONTEXTS]; /* the most telling first */
    uint64_t long_gap;                    /* one of at least this length ends a burst */
    struct lesson {
        uint32_t tag;
        uint32_t gap : 22, finds_blank : 1, knows_cost : 1, cost : 8;
    } lessons[FORECAST_SETS][FORECAST_WAYS];
};

/* `signature` is the same whenever the same kernel references the same chunks. */
void forecast_begin(struct forecast *forecast, uint64_t signature);

/* Learns from this use, which would cost so much in place. Sets last_use, use_cost and next_use. */
void forecast_use(struct forecast *forecast, struct plan_chunk *chunk, uint64_t now, uint64_t cost);

/* How far off the next use is. A chunk that is overdue may be in one of its long gaps. Past that,
 * the longer it is overdue, the less it is expected. */
static inline uint64_t forecast_distance(const struct plan_chunk *chunk, uint64_t now) {
    uint64_t time = chunk->next_use.time;
    if (time <= now)
        time = GREATER(time, chunk->last_use + chunk->long_gap);
    return time > now ? time - now : 2 * (now - time);
}
