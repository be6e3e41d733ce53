/* Stream order: when freed bytes can be used again. A free gets a number and no event. Only when
 * another stream wants the bytes is an event recorded, which then stands for all frees before it.
 * The caller holds LOCK_POOL. */
#pragma once

#include "shim/gpu/gpu.h"

/* The frees that are queued on one stream. */
struct free_queue;

/* A free's place in its stream. Zeroed, it is one that has finished. */
struct free_point {
    const struct free_queue *queue;
    uint64_t number;
};

/* NULL if the stream has no unfinished free. */
const struct free_queue *order_queue_of(const struct gpu_context *context, void *stream);
/* False when there is no memory. */
bool order_free(const struct gpu_context *context, void *stream, struct free_point *point);
/* NULL once the free has finished. */
const struct free_queue *order_waits_in(struct free_point point);
/* The number of the latest free. */
uint64_t order_latest(void);

struct order_news {
    bool has_finished; /* some frees have */
    bool has_recorded; /* a new event, which even an idle device needs a moment to reach */
    bool is_worth_waiting;
};

/* Follows the frees up to number `latest` in every queue but `skipped`. It waits for nothing. */
struct order_news order_poll(const struct free_queue *skipped, uint64_t latest);
/* The events that are pending now are not worth waiting for again. */
void order_give_up(void);

/* The program has a stream that synchronises with the legacy one. This needs no lock. */
void order_note_blocking_stream(void);
/* Before the driver is told, as the handle may then come back for another stream. */
void order_close_stream(void *stream);
void order_forget_context(const struct gpu_context *context);
