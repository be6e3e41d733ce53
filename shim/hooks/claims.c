#include "shim/hooks/claims.h"

#include "shim/base/clock.h"
#include "shim/base/futex.h"
#include "shim/base/lock.h"
#include "shim/base/log.h"
#include "shim/base/scope.h"
#include "shim/pager/pager.h"

/* A stream's holder may be blocked in the driver, behind work that waits for this thread. */
#define LONGEST_WAIT (10 * SECOND)

atomic_bool claims_expect_replays;

/* Guarded by LOCK_KERNELS. In order of arrival, so that neither kind starves the other. */
static struct list claims;
static bool has_waiters;
static _Atomic uint32_t wakes;

static THREAD_LOCAL unsigned held_count;

static bool contests_stream(const struct claim *claim, const struct claim *other) {
    return claim->stream && other->stream == claim->stream && !other->is_overdue &&
           !(claim->is_plain && other->is_plain);
}

/* A profiler's callback can come back to a hook, so a thread never waits for itself, nor for those
 * that may be queued behind it. */
static bool is_contested(const struct claim *claim, bool is_late) {
    bool must_wait = false, is_ahead = held_count == 0;
    for (struct link *link = claims.first; link; link = link->next) {
        struct claim *other = CONTAINER(link, struct claim, link);
        is_ahead &= other != claim;
        if (other->thread == claim->thread || !(other->is_granted || is_ahead))
            continue;
        other->is_overdue |= is_late && contests_stream(claim, other);
        must_wait |= contests_stream(claim, other) ||
                     (other->is_granted && claim->executable == other->executable &&
                      !claim->is_plain && !other->is_plain);
    }
    return must_wait;
}

/* Each context has a legacy stream, and no two threads share a per-thread one. */
static const void *identity_of(const struct gpu_vendor *vendor, void *stream) {
    if (stream == GPU_LEGACY_STREAM)
        return vendor->paging->context_of(stream) ?: stream;
    return stream == GPU_PER_THREAD_STREAM ? NULL : stream;
}

static void take(struct claim *claim, const struct gpu_vendor *vendor, void *stream) {
    int saved_errno = errno;
    uint64_t start = 0;
    bool is_late = false;
    claim->stream = identity_of(vendor, stream);
    claim->thread = pthread_self();
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &claim->cancel_state);
    lock(LOCK_KERNELS);
    list_append(&claims, &claim->link);
    while (is_contested(claim, is_late)) {
        uint32_t seen = wakes;
        has_waiters = true;
        unlock(LOCK_KERNELS);
        start = start ?: clock_nanoseconds();
        futex_await_change(&wakes, seen, 20 * MICROSECOND, SECOND);
        is_late = clock_nanoseconds() - start >= LONGEST_WAIT;
        lock(LOCK_KERNELS);
    }
    claim->is_granted = true;
    unlock(LOCK_KERNELS);
    held_count++;
    if (is_late && claim->stream)
        log_warn_once("another thread has kept a stream for 10 s, so work may now land between the "
                      "nodes of a graph there. Give each thread a stream of its own, or raise "
                      "vram_limit");
    errno = saved_errno;
}

void claim_take(struct claim *claim, const struct gpu_vendor *vendor, const void *executable,
                void *stream) {
    *claim = (struct claim){.executable = executable};
    take(claim, vendor, stream);
}

bool claim_share_slowly(struct claim *claim, const struct gpu_vendor *vendor, void *stream) {
    /* A replay's own nodes come by here too. */
    if (held_count > 0 || !vendor->paging || stream == GPU_PER_THREAD_STREAM)
        return false;
    if (!pager_is_paging()) {
        claims_expect_replays = false;
        return false;
    }
    *claim = (struct claim){.is_plain = true};
    take(claim, vendor, stream);
    return true;
}

void claim_end(struct claim *claim) {
    held_count--;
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
