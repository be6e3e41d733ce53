#include "shim/hooks/cuda/turns.h"

#include <stdatomic.h>

#include "shim/base/clock.h"
#include "shim/base/scope.h"
#include "shim/gpu/gpu.h"

static struct turn { _Atomic pthread_t holder; /* 0 for none */ } turns[GPU_MAX_DEVICES];

static bool try_to_take(struct turn *turn) {
    return atomic_compare_exchange_strong(&turn->holder, &(pthread_t){0}, pthread_self());
}

struct turn *turn_take(int device) {
    struct turn *turn = &turns[(unsigned)device % GPU_MAX_DEVICES];
    /* A profiler's callback can come back to a hook. */
    if (turn->holder == pthread_self())
        return NULL;
    struct scope scope = scope_enter();
    for (uint64_t start = clock_nanoseconds(); !try_to_take(turn) && clock_wait_on(start);)
        continue;
    scope_leave(scope);
    return turn->holder == pthread_self() ? turn : NULL;
}

void turn_end(struct turn *turn) {
    if (turn)
        turn->holder = 0;
}
