#include "shim/hooks/cuda/claims.h"

#include "shim/base/clock.h"
#include "shim/base/futex.h"
#include "shim/base/lock.h"
#include "shim/hooks/cuda/hooks.h"

/* Guarded by LOCK_KERNELS. */
static struct list claims;
static bool has_waiters;
static _Atomic uint32_t wakes;

/* A profiler's callback can come back to a hook, so a thread never waits for itself. */
static bool is_contested(const struct claim *claim) {
    for (struct link *link = claims.first; link; link = link->next) {
        const struct claim *other = CONTAINER(link, struct claim, link);
        if (other->thread != claim->thread && (other->executable == claim->executable ||
                                               (claim->stream && other->stream == claim->stream)))
            return true;
    }
    return false;
}

/* Each context has a legacy stream, and no two threads share a per-thread one. */
static const void *identity_of(void *stream) {
    if (stream == GPU_LEGACY_STREAM)
        return cuda_context_of(stream) ?: stream;
    return stream == GPU_PER_THREAD_STREAM ? NULL : stream;
}

void claim_take(struct claim *claim, const void *executable, void *stream) {
    int saved_errno = errno;
    *claim = (struct claim){
        .executable = executable, .stream = identity_of(stream), .thread = pthread_self()};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &claim->cancel_state);
    lock(LOCK_KERNELS);
    while (is_contested(claim)) {
        uint32_t seen = wakes;
        has_waiters = true;
        unlock(LOCK_KERNELS);
        futex_await_change(&wakes, seen, 20 * MICROSECOND, SECOND);
        lock(LOCK_KERNELS);
    }
    list_append(&claims, &claim->link);
    unlock(LOCK_KERNELS);
    errno = saved_errno;
}

void claim_end(struct claim *claim) {
    lock(LOCK_KERNELS);
    list_remove(&claim->link);
    bool must_wake = has_waiters;
    has_waiters = false;
    unlock(LOCK_KERNELS);
    if (must_wake) {
        wakes++;
        futex_wake(&wakes);
    }
    pthread_setcancelstate(claim->cancel_state, NULL);
}
