/* Stream capture, and the calls that wreck one. Each check invalidates what it refuses for. */
#pragma once

#include "tests/drivers/cuda/streams.h"

CUresult capture_check_unsafe_call(void);
CUresult capture_check_context_wait(CUcontext context);
/* Before any use of a stream. */
CUresult capture_check_stream(CUstream stream);
/* Before a use that cannot be captured. */
CUresult capture_forbid(CUstream stream);

void capture_append(CUstream stream, const struct work *work);
/* `stream` waits for an event that was captured on `source`, behind the nodes `after`. */
CUresult capture_join(CUstream stream, CUstream source, struct node_set after);
void capture_invalidate(CUgraph capture);
void capture_abandon(CUgraph capture);
