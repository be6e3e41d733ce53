/* A replay is many calls where the program made one. A claim keeps other threads from its
 * executable meanwhile, and their work from its stream. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "shim/base/list.h"
#include "shim/gpu/gpu.h"

struct claim {
    struct link link;
    const void *executable, *stream;
    pthread_t thread;
    int cancel_state;
    bool is_plain, is_granted;
    bool is_overdue; /* nobody waits for its stream any more */
};

/* `stream` may be NULL. Only the wait for it is bounded: an executable's copy cannot be shared. */
void claim_take(struct claim *claim, const struct gpu_vendor *vendor, const void *executable,
                void *stream);
void claim_end(struct claim *claim);

/* Whether plain work must claim its stream. It goes off by itself when paging ends. */
extern __attribute__((visibility("hidden"))) atomic_bool claims_expect_replays;

bool claim_share_slowly(struct claim *claim, const struct gpu_vendor *vendor, void *stream);

/* For work that is no graph, which shares a stream with its like. True if claim_end must follow. */
static inline bool claim_share(struct claim *claim, const struct gpu_vendor *vendor, void *stream) {
    return __builtin_expect(claims_expect_replays, 0) && claim_share_slowly(claim, vendor, stream);
}
