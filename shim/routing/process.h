/* The shim's state in this process, from start-up through fork to exit. */
#pragma once

#include <stdatomic.h>

#include "shim/base/program.h"
#include "shim/base/scope.h"

enum process_state { PROCESS_UNSTARTED, PROCESS_STARTING, PROCESS_ROUTING, PROCESS_PASSIVE };

extern __attribute__((visibility("hidden"))) _Atomic enum process_state process_state;

/* No smaller heap request is routed. It starts at 0, so that the first one starts the shim. */
extern __attribute__((visibility("hidden"))) size_t heap_threshold;

static inline bool heap_is_small(size_t size) {
    return __builtin_expect(size < __atomic_load_n(&heap_threshold, __ATOMIC_RELAXED), 1);
}

/* Libraries' constructors run before ours, so any hook may have to do this. */
void process_start(void);

/* Sets the XNACK variables, once: at load, or sooner if a library's constructor starts HIP. */
void process_prepare_xnack(void);

/* False when a hook is to pass its call straight on. */
static inline bool process_routes(void) {
    if (process_state == PROCESS_UNSTARTED)
        process_start();
    return process_state == PROCESS_ROUTING && !inside_shim();
}

/* Also true in a child that routes no more, but has its parent's blocks. */
bool process_may_hold_heap(void);

const struct program *process_program(void);
