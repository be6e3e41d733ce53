/* What happens around a launch, a copy or anything else that is queued for a GPU:
 *
 *     work_open, work_name for each address, work_prepare, the program's call, work_finish. */
#pragma once

#include "shim/placements/pager/submission.h"
#include "shim/placements/registry.h"

enum { WORK_MAX_NAMES = 384 };

enum work_kind {
    WORK_KERNEL, /* or a graph */
    WORK_COPY,
    WORK_OTHER, /* a memset, or a wait for a value */
};

struct work {
    const struct gpu_vendor *vendor;
    void *stream;
    const void *kernel; /* or graph: what the same work has in common each time */
    enum work_kind kind;
    bool is_unreadable; /* it may name anything */
    bool is_graph;
    bool is_upload; /* a blocking copy from the host */
    bool must_wait, concerns_pager;
    struct submission submission;
    size_t count;
    uintptr_t addresses[WORK_MAX_NAMES];
    size_t sizes[WORK_MAX_NAMES];
};

/* For reading names from work that is not about to run. */
void work_clear(struct work *work);

/* False when nothing depends on what the work names, and naming can be left out. */
bool work_open(struct work *work, const struct gpu_vendor *vendor, enum work_kind kind,
               void *stream);

void work_note_surplus_name(struct work *work, uintptr_t address);

/* `size` is 0 when only the address is known. */
static inline void work_name(struct work *work, uintptr_t address, size_t size) {
    if (!registry_may_cover(address))
        return;
    if (work->count < WORK_MAX_NAMES) {
        work->addresses[work->count] = address;
        work->sizes[work->count++] = size;
    } else {
        work_note_surplus_name(work, address);
    }
}

void work_prepare(struct work *work);
int work_finish(struct work *work, int status);

/* Passes on the status of a call that can report a kernel's failure, and explains that. */
int work_checked(int status);
