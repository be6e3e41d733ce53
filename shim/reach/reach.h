/* The key `reach`: ordinary memory that is pinned in place, so that kernels can use any pointer.
 * This is the folder's only public header; docs/architecture.md has the algorithm. Every call keeps
 * errno, and none needs a scope. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>

#include "shim/base/hash.h"
#include "shim/base/ranges.h"
#include "shim/gpu/gpu.h"

#define REACH_VARIABLE extern __attribute__((visibility("hidden")))

/* The kinds that are being followed. Until the shim has started, mappings are, just in case. */
REACH_VARIABLE _Atomic unsigned reach_kinds;

/* ---- The life of the process */

/* Gives the smallest heap request that is still routed: smaller ones are packed in the heap. */
size_t reach_start(size_t smallest_routed);
/* For a process that routes nothing. */
void reach_stop(void);

void reach_note_context(const struct gpu_context *context);
void reach_before_context_loss(const struct gpu_context *context);
void reach_after_context_loss(const struct gpu_context *context);
pid_t reach_fork(pid_t (*real)(void), const void *caller);
void reach_before_fork(void);
void reach_after_fork(bool in_child);

/* ---- Launches and copies */

enum { REACH_MAX_POINTERS = 128, REACH_KNOWN_PAGES = 4096 };

struct reach_pointer {
    uintptr_t address;
    size_t size; /* 0 when unknown */
};

/* A launch's arguments that may need more pinned, or a copy's operands. */
struct reach_pointers {
    size_t count, capacity; /* the first passes the second if the list cannot grow */
    struct reach_pointer *items;
};

/* Those that are in the array. */
static inline size_t reach_kept(const struct reach_pointers *list) {
    return list->count < list->capacity ? list->count : list->capacity;
}

/* Memory has changed since the last launch while these two differ. */
REACH_VARIABLE _Atomic uint64_t reach_changes, reach_changes_seen;
/* From a fork that has ended the pins until the next launch. */
REACH_VARIABLE atomic_bool reach_awaits_pins;
/* Whether an argument could still make a difference, and the pages where it would not. */
REACH_VARIABLE atomic_bool reach_reads_arguments;
REACH_VARIABLE _Atomic uintptr_t reach_known_pages[REACH_KNOWN_PAGES];
/* Whether an array or a mapping would move to the card if a kernel named it. */
REACH_VARIABLE atomic_bool reach_may_move;

static inline _Atomic uintptr_t *reach_known_slot(uintptr_t address) {
    return &reach_known_pages[hash_word(address >> 12) % REACH_KNOWN_PAGES];
}

static inline bool reach_wants_argument(uintptr_t word) {
    return reach_kinds && word >> 16 && !(word >> 48) &&
           (reach_changes != reach_changes_seen ||
            (reach_reads_arguments && *reach_known_slot(word) != word >> 12));
}

/* A launch or copy stands between one of these three and reach_leave, so that nothing is unpinned
 * beneath it. The first fails if there is anything to do. */
bool reach_try_enter(void);
void reach_enter_launch(const struct gpu_vendor *vendor, void *stream,
                        const struct reach_pointers *arguments);
void reach_enter_copy(const struct gpu_vendor *vendor, void *stream,
                      const struct reach_pointers *operands);
void reach_leave(void);

/* For the arguments of a kernel in a graph, which its launch does not read. */
void reach_note_arguments(const struct reach_pointers *arguments);

/* The program has learnt that some GPU work has ended, so this may be a moment to unpin. */
void reach_after_wait(void);

/* How much of the range one copy can span. */
size_t reach_piece(uintptr_t address, size_t size);
/* For a copy that cannot go in pieces: unpins what is in its way until the next launch. */
void reach_remove_seams(const struct reach_pointers *operands);
/* For a graph's copy, which is best made on pageable memory. Unpins all of it, if the GPU is idle.
 */
void reach_unpin_for_graph(const struct reach_pointers *operands);
/* A graph's copy fails if its memory is ever pinned anew, so these pins stay. */
void reach_freeze(const struct reach_pointers *operands);

/* A copy of the bytes in pageable memory, or NULL for a size at which the driver would wait. */
void *reach_stage(const void *source, size_t size);
void reach_unstage(void *staged);

/* ---- Questions */

/* Whether mmshim has pinned the address. `is_writable` may be NULL. */
bool reach_covers(uintptr_t address, bool *is_writable);
/* Why memory that `reach` includes is out of reach or read-only, with the remedy; or NULL. */
const char *reach_obstacle(uintptr_t address);
bool reach_is_past_limit(uintptr_t address);
/* The largest such memory that is not pinned; its size is 0 if there is none. */
struct maps;
struct range reach_largest_gap(const struct maps *maps);
/* Whether a message has told of the obstacle within the last seconds. */
bool reach_has_just_told(uintptr_t address);

/* ---- The program's own registrations */

/* True if part of the range is pinned already: then the rest is too, and `status` is the answer.
 * Otherwise the range is left to the driver, until reach_note_unregistered. */
bool reach_register(uintptr_t address, size_t size, int *status);
void reach_note_unregistered(uintptr_t address);
/* For an allocation that the driver refused because a pin has outlived its pages. Waits for an idle
 * GPU. True if it is worth trying again. */
bool reach_end_stale_pins(void);

/* ---- The heap */

/* A routed block may share pages with small ones. True if it does: then it is pinned with them,
 * and `reason` says how that went. */
bool reach_pin_block(const struct gpu_context *context, void *block, size_t size,
                     enum reason *reason);
/* For a block that did not come through next_allocator. */
void *reach_note_block(void *block, size_t size);

/* Each of the rest stands in for the call `real`. `caller` is the hook's return address. */
int reach_malloc_trim(int (*real)(size_t), size_t pad, const void *caller);
int reach_mallopt(int (*real)(int, int), int parameter, int value);

/* ---- Mappings, threads and libraries */

typedef void *mmap_function(void *, size_t, int, int, int, off_t);
typedef void *mremap_function(void *, size_t, size_t, int, ...);

void *reach_mmap(mmap_function *real, void *hint, size_t size, int protection, int flags, int fd,
                 off_t offset, const void *caller);
int reach_munmap(int (*real)(void *, size_t), void *start, size_t size, const void *caller);
void *reach_mremap(mremap_function *real, void *start, size_t size, size_t new_size, int flags,
                   void *target, const void *caller);
/* For advice that drops pages. */
int reach_madvise(int (*real)(void *, size_t, int), void *start, size_t size, int advice,
                  const void *caller);
void reach_after_mprotect(void *start, size_t size, int protection, const void *caller);
void *reach_shmat(void *(*real)(int, const void *, int), int id, const void *hint, int flags,
                  const void *caller);
int reach_shmdt(int (*real)(const void *), const void *start, const void *caller);

typedef void *thread_body(void *);

/* Replaces a new thread's start with one that first notes its stack. If this gives true and the
 * thread cannot be made, the second is called. `attributes` may be NULL. */
bool reach_wrap_thread(const pthread_attr_t *attributes, thread_body **run, void **argument);
void reach_unwrap_thread(void *argument);

/* Nothing of ours runs as dlopen returns, so the second is called when the same thread is back. */
void reach_before_dlopen(void);
void reach_after_dlopen(void);
int reach_dlclose(int (*real)(void *), void *handle, const void *caller);
