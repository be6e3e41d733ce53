#include "shim/pager/mover.h"

#include "shim/base/clock.h"
#include "shim/base/futex.h"
#include "shim/pager/freed.h"
#include "shim/pager/mirror.h"
#include "shim/pager/service.h"

/* Orders come in bursts, and a pause is over in milliseconds. */
#define MOVER_SPIN (2 * MILLISECOND)
#define ASKER_SPIN (20 * MILLISECOND)
#define POLL_INTERVAL (200 * MICROSECOND)
#define REAP_INTERVAL (10 * MILLISECOND)

struct order {
    order_function *run;
    void *argument;
    bool is_launch;
    struct order *next;
    int status;
    _Atomic uint32_t is_done;
};

bool mover_try_lock(struct pager *pager) {
    pager->mover.has_lock = pthread_mutex_trylock(&pager->lock) == 0;
    return pager->mover.has_lock;
}

void mover_lock(struct pager *pager) {
    for (uint64_t start = clock_nanoseconds(); !mover_try_lock(pager);) {
        service_at_once(pager);
        clock_pause(clock_nanoseconds() - start);
    }
}

/* The lock's holder may be in a signal handler's touch. No other is served, as a chunk is between
 * two states. */
void mover_relock(struct pager *pager) {
    while (!mover_try_lock(pager)) {
        service_faults(pager);
        sched_yield();
    }
}

void mover_unlock(struct pager *pager) {
    state_publish(pager);
    pager->mover.has_lock = false;
    pthread_mutex_unlock(&pager->lock);
}

static struct order *next_order(struct mover *mover) {
    struct order *newest = mover->queue ? NULL : atomic_exchange(&mover->posted, NULL);
    for (struct order *older; newest; newest = older) {
        older = newest->next;
        newest->next = mover->queue;
        mover->queue = newest;
    }
    struct order *order = mover->queue;
    if (order)
        mover->queue = order->next;
    return order;
}

static bool run_order(struct pager *pager) {
    struct mover *mover = &pager->mover;
    struct order *order = next_order(mover);
    if (!order)
        return false;
    mover->orders--;
    mover->launches -= order->is_launch;
    if (order->is_launch)
        service_before_launch(pager);
    /* The order may need memory that its thread has just freed. */
    freed_reap(pager);
    mover_lock(pager);
    struct gpu_saved saved;
    mover->is_in_context = state_enter_context(pager, &saved);
    order->status = order->run(pager, order->argument);
    if (mover->is_in_context)
        pager->vendor->leave(&saved);
    mover->is_in_context = false;
    mover_unlock(pager);
    order->is_done = true;
    futex_wake(&order->is_done);
    for (uint64_t start = clock_nanoseconds(); pager->still_callers > 0 && clock_wait_on(start);)
        service_at_once(pager);
    return true;
}

static void return_core(struct mover *mover) {
    if (mover->core == CORE_LENT) {
        sched_setaffinity(0, sizeof mover->own_cores, &mover->own_cores);
        mover->core = CORE_OWN;
    }
}

static void *run_mover(void *argument) {
    struct pager *pager = argument;
    struct mover *mover = &pager->mover;
    scope_depth++;
    mover->id = (pid_t)syscall(SYS_gettid);
    (void)PERSIST(pager->driver->ignore_captures());
    for (bool spins = true;;) {
        uint32_t news = mover->news;
        return_core(mover);
        bool has_worked = freed_reap(pager);
        has_worked |= service_touches(pager);
        if (run_order(pager) || has_worked) {
            spins = true;
            continue;
        }
        uint64_t rest = prefetch_in_background(pager);
        bool polls = pager->touches.posted != 0;
        if (rest <= PREFETCH_TICK) {
            futex_await_change(&mover->news, news, rest, rest);
            continue;
        }
        if (!polls && spins && futex_await_change(&mover->news, news, LESSER(MOVER_SPIN, rest), 0))
            continue;
        if (pager->touches.left_at)
            mirror_prepare_unit(pager);
        mover->is_asleep = true;
        uint64_t sleep = pager->fenced || pager->unfenced ? REAP_INTERVAL : UINT64_MAX;
        spins =
            futex_await_change(&mover->news, news, 0, LESSER(polls ? POLL_INTERVAL : sleep, rest));
        mover->is_asleep = false;
    }
    return NULL;
}

void mover_wake(struct pager *pager) {
    pager->mover.news++;
    if (pager->mover.is_asleep)
        futex_wake(&pager->mover.news);
}

/* An idle core takes longer to wake than a fault takes to serve, and its caches are cold. */
void mover_wake_here(struct pager *pager) {
    struct mover *mover = &pager->mover;
    int own = CORE_OWN, core = sched_getcpu();
    if (mover->is_asleep && atomic_compare_exchange_strong(&mover->core, &own, CORE_CHANGING)) {
        cpu_set_t here;
        CPU_ZERO(&here);
        CPU_SET(core, &here);
        bool is_lent = sched_getaffinity(mover->id, sizeof here, &mover->own_cores) == 0 &&
                       sched_setaffinity(mover->id, sizeof here, &here) == 0;
        mover->core = is_lent ? CORE_LENT : CORE_OWN;
    }
    mover_wake(pager);
}

static bool has_thread(struct pager *pager) {
    if (!pager->mover.has_thread) {
        state_lock(pager);
        if (!pager->mover.has_thread)
            pager->mover.has_thread = scope_start_thread(run_mover, pager);
        state_unlock(pager);
    }
    return pager->mover.has_thread;
}

static int ask(struct pager *pager, struct order *order) {
    struct mover *mover = &pager->mover;
    if (!has_thread(pager))
        return GPU_OUT_OF_MEMORY;
    /* The mover may be waiting for this thread, so its signal handlers must not wait for the mover.
     */
    touch_begin_unordered();
    mover->launches += order->is_launch;
    mover->orders++;
    order->next = mover->posted;
    while (!atomic_compare_exchange_weak(&mover->posted, &order->next, order))
        continue;
    mover_wake(pager);
    futex_await_change(&order->is_done, false, ASKER_SPIN, UINT64_MAX);
    touch_end_unordered();
    return order->status;
}

int mover_ask(struct pager *pager, order_function *run, void *argument) {
    return ask(pager, &(struct order){.run = run, .argument = argument});
}

int mover_ask_for_launch(struct pager *pager, order_function *run, void *argument) {
    return ask(pager, &(struct order){.run = run, .argument = argument, .is_launch = true});
}
