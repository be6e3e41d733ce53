#include "shim/routing/process.h"

#include <unistd.h>

#include "policy/rules.h"
#include "shim/base/allocator.h"
#include "shim/base/lock.h"
#include "shim/base/pages.h"
#include "shim/base/settings.h"
#include "shim/base/stack.h"
#include "shim/gpu/hip/xnack_process.h"
#include "shim/pager/pager.h"
#include "shim/reach/reach.h"
#include "shim/report/tally.h"
#include "shim/routing/gpus.h"
#include "shim/routing/survival.h"

_Atomic enum process_state process_state;
size_t heap_threshold;

static struct program program;

const struct program *process_program(void) {
    return &program;
}

bool process_may_hold_heap(void) {
    return process_state == PROCESS_ROUTING ? !heap_is_small(MAX_BLOCK_SIZE) : gpus_started();
}

static void stop_routing(void) {
    __atomic_store_n(&heap_threshold, SIZE_MAX, __ATOMIC_RELAXED);
    reach_stop();
    process_state = PROCESS_PASSIVE;
}

/* glibc's recursive lock on its list of files. fork takes it after the handlers, but its holder may
 * be waiting for a thread that is in malloc, so it must come before the shim's locks. */
extern void lock_files(void) __asm__("_IO_list_lock");
extern void unlock_files(void) __asm__("_IO_list_unlock");
extern void reset_files_lock(void) __asm__("_IO_list_resetlock");

/* Forks by a signal handler that has interrupted one of the shim's locks, or another fork. */
static THREAD_LOCAL int unprepared_forks;

static void lose_gpu(void) {
    stop_routing();
    gpus_note_lost();
}

static void before_fork(void) {
    if (locks_held > 0) {
        unprepared_forks++;
        return;
    }
    locks_held++;
    struct scope scope = scope_enter();
    reach_before_fork();
    pager_before_fork();
    lock_files();
    stack_before_fork();
    locks_before_fork();
    survival_before_fork();
    tally_before_fork();
    scope_leave(scope);
}

static void after_unprepared_fork(bool gpu_is_lost) {
    unprepared_forks--;
    if (gpu_is_lost) {
        lose_gpu();
        pager_after_fork(true, true);
    }
}

static void after_fork(bool in_child) {
    bool gpu_is_lost = in_child && gpus_started();
    if (unprepared_forks > 0) {
        after_unprepared_fork(gpu_is_lost);
        return;
    }
    struct scope scope = scope_enter();
    tally_after_fork(in_child);
    if (gpu_is_lost)
        lose_gpu();
    pager_after_fork(in_child, gpu_is_lost);
    survival_after_fork(gpu_is_lost);
    locks_after_fork(in_child);
    stack_after_fork(in_child);
    reach_after_fork(in_child);
    /* In a child, glibc has already reset it if there were other threads. */
    (in_child ? reset_files_lock : unlock_files)();
    scope_leave(scope);
    locks_held--;
}

static void after_fork_in_parent(void) {
    after_fork(false);
}

static void after_fork_in_child(void) {
    after_fork(true);
}

void process_start(void) {
    enum process_state unstarted = PROCESS_UNSTARTED;
    /* The loader itself allocates before there is an environment to read. */
    if (!environ || !allocator_find() ||
        !atomic_compare_exchange_strong(&process_state, &unstarted, PROCESS_STARTING))
        return;
    struct scope scope = scope_enter();
    if (settings_load()) {
        program_inspect_self(&program);
        tally_start(&settings);
        pager_start();
        /* Registered first, ours are the last to run before a fork and the first after it. */
        pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
        __atomic_store_n(&heap_threshold,
                         reach_start(rules_smallest_routed(&settings, SOURCE_MALLOC)),
                         __ATOMIC_RELAXED);
        process_state = PROCESS_ROUTING;
    } else {
        stop_routing();
    }
    scope_leave(scope);
}

/* Not part of process_start, which may run in setenv's own realloc, where a change to the
 * environment would lose either the program's variable or ours. */
void process_prepare_xnack(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    process_routes();
    struct scope scope = scope_enter();
    if (process_state == PROCESS_ROUTING)
        pthread_once(&once, xnack_prepare);
    scope_leave(scope);
}

static bool has_library_rule(void) {
    for (size_t i = 0; i < settings.rule_count; i++) {
        if (*settings.rules[i].library)
            return true;
    }
    return false;
}

__attribute__((constructor)) static void at_load(void) {
    process_prepare_xnack();
    if (!process_routes() || !(program.uses_gpu || has_library_rule()))
        return;
    struct scope scope = scope_enter();
    stack_prepare();
    scope_leave(scope);
}

/* Nothing is torn down: libraries' destructors run later, and still use their blocks. */
__attribute__((destructor)) static void at_exit(void) {
    struct scope scope = scope_enter();
    tally_finish();
    scope_leave(scope);
}
