/* What both vendors' hooks for launches and copies share. */
#pragma once

#include "shim/hooks/claims.h"
#include "shim/placements/pool.h"
#include "shim/routing/operation.h"

/* A per-thread stream is a blocking stream that no call creates. */
static inline void *note_work_on(void *stream) {
    if (__builtin_expect(stream == GPU_PER_THREAD_STREAM, 0))
        pool_note_blocking_stream();
    return stream;
}

#define UNPACK(...) __VA_ARGS__

// NOLINTBEGIN(bugprone-macro-parentheses): these are parts of calls
/* The body of a hook that queues work by `call`. `reading` are statements that fill in `operation`.
 */
#define SUBMIT_CALL(vendor, kind, stream, call, reading)                                           \
    ({                                                                                             \
        struct operation operation;                                                                \
        struct claim claim;                                                                        \
        void *const target = note_work_on((stream) ?: default_stream);                             \
        bool is_claimed = claim_share(&claim, vendor, target);                                     \
        int refusal = GPU_OK;                                                                      \
        if (operation_open(&operation, vendor, kind, target)) {                                    \
            reading;                                                                               \
            refusal = operation_prepare(&operation);                                               \
        }                                                                                          \
        int outcome = operation_finish(&operation, refusal ?: (call));                             \
        if (is_claimed)                                                                            \
            claim_end(&claim);                                                                     \
        outcome;                                                                                   \
    })

#define SUBMIT_TO(vendor, kind, stream, arguments, reading)                                        \
    SUBMIT_CALL(vendor, kind, stream, real arguments, reading)
// NOLINTEND(bugprone-macro-parentheses)
