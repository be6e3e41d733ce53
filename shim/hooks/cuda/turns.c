#include "shim/hooks/cuda/turns.h"

#include <stdatomic.h>

#include "shim/base/clock.h"
#include "shim/base/hash.h"
#include "shim/base/scope.h"
#include "shim/gpu/gpu.h"

enum { CONTEXT_TURNS = 64 };

#define PATIENCE (10 * SECOND)

struct turn {
    _Atomic pthread_t holder; /* 0 for none */
};

static bool try_to_take(struct turn *turn) {
    return atomic_compare_exchange_strong(&turn->holder, &(pthread_t){0}, pthread_self());
}

/* NULL if this thread holds it already, as when a profiler's callback comes back to a hook. */
static struct turn *take(struct turn *turn) {
    if (turn->holder == pthread_self())
        return NULL;
    struct scope scope = scope_enter();
    uint64_t start = clock_nanoseconds();
    for (uint64_t waited = 0; waited < PATIENCE && !try_to_take(turn);
         waited = clock_nanoseconds() - start)
        clock_pause(waited);
    turn->holder = pthread_self();
    scope_leave(scope);
    return turn;
}

struct turn *turn_for_primary(int device) {
    static struct turn turns[GPU_MAX_DEVICES];
    return take(&turns[(unsigned)device % GPU_MAX_DEVICES]);
}

struct turn *turn_for_context(const void *context) {
    static struct turn turns[CONTEXT_TURNS];
    return take(&turns[hash_word((uintptr_t)context) % CONTEXT_TURNS]);
}

void turn_end(struct turn *turn) {
    if (turn)
        atomic_compare_exchange_strong(&turn->holder, &(pthread_t){pthread_self()}, 0);
}
