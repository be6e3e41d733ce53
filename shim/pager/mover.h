/* Each GPU's thread. It alone copies, maps and protects, so a chunk's state has one writer. Other
 * threads give it orders and wait; the CPU's faults come by a way of their own (touch.h). */
#pragma once

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct pager;

typedef int order_function(struct pager *pager, void *argument);

enum { CORE_OWN, CORE_CHANGING, CORE_LENT };

struct mover {
    atomic_bool has_thread, is_asleep;
    _Atomic uint32_t news; /* changes with each order and touch */
    struct order *_Atomic posted;
    atomic_uint orders, launches; /* that wait; the second counts those of launches */

    /* See mover_wake_here. */
    pid_t id;
    atomic_int core;
    cpu_set_t own_cores;

    /* The thread's own. */
    struct order *queue;
    bool has_lock;
    bool is_in_context;    /* the pager's own, during an order or a prefetch */
    bool lets_launches_by; /* see MOVER_UNLOCKED */
};

/* Runs the order with the pager's lock, and gives its result. The caller does not hold that lock.
 */
int mover_ask(struct pager *pager, order_function *run, void *argument);
/* The same for a launch, which a waiting touch can hold back for a while. */
int mover_ask_for_launch(struct pager *pager, order_function *run, void *argument);

/* Safe in a signal handler. */
void mover_wake(struct pager *pager);
/* The same for a thread that will wait: it lends its core, and the mover is bound to that until it
 * runs. */
void mover_wake_here(struct pager *pager);

/* For the mover itself. It goes on serving unordered touches, as the lock's holder may be in one.
 */
void mover_lock(struct pager *pager);
bool mover_try_lock(struct pager *pager);
void mover_unlock(struct pager *pager);

/* A slow call of the driver's. While the mover prefetches, launches and allocators get the lock
 * meanwhile. They change what the planner knows, but no chunk's residency. */
#define MOVER_UNLOCKED(pager, call)                                                                \
    ({                                                                                             \
        if ((pager)->mover.lets_launches_by)                                                       \
            mover_unlock(pager);                                                                   \
        int unlocked_status = (call);                                                              \
        if ((pager)->mover.lets_launches_by)                                                       \
            mover_relock(pager);                                                                   \
        unlocked_status;                                                                           \
    })
void mover_relock(struct pager *pager);
