/* Takes one launch, copy or memset past the pager: begin, the program's call, end. */
#pragma once

#include "shim/base/scope.h"
#include "shim/placements/pager/pager.h"
#include "shim/placements/pager/use.h"

struct submission {
    bool is_past_gate;
    struct pager *pager; /* set when something is to be recorded behind the work */
    void *stream;
    uint64_t time;
    struct lap *lap;
};

/* Whether the policy can page at all. */
bool submission_is_gated(void);

extern __attribute__((visibility("hidden"))) atomic_bool submission_spans_devices;
extern THREAD_LOCAL bool submission_awaits_retry;

/* Passes the gate at once if the pager has no use for the work's names. */
bool submission_slip_through(struct submission *submission, bool is_copy);

/* `is_opaque` work may touch memory that it does not name. */
void submission_begin(struct submission *submission, void *stream, const struct use *use,
                      bool is_opaque);

/* Safe on a submission that is all zeroes. */
void submission_end(struct submission *submission, bool has_run);
