/* What both vendors' hooks for launches and copies share. */
#pragma once

#include "shim/routing/work.h"

#define UNPACK(...) __VA_ARGS__

// NOLINTBEGIN(bugprone-macro-parentheses): these are parts of calls
/* The body of a hook that queues work. `naming` are statements that fill in `work`. */
#define SUBMIT_TO(vendor, kind, stream, arguments, naming)                                         \
    ({                                                                                             \
        struct work work;                                                                          \
        if (work_open(&work, vendor, kind, (stream) ?: default_stream)) {                          \
            naming;                                                                                \
            work_prepare(&work);                                                                   \
        }                                                                                          \
        work_finish(&work, real arguments);                                                        \
    })
// NOLINTEND(bugprone-macro-parentheses)
