/* Stream capture, and the calls that wreck one. Each check invalidates what it refuses for. */
#pragma once

#include "tests/drivers/cuda/streams.h"

CUresult capture_check_unsafe_call(void);
CUresult capture_check_context_wait(CUcontext context);
/* Before any use of a stream. */
CUresult capture_check_stream(CUstream stream);
/* Before a use that cannot be captured. */
CUresult capture_forbid(CUstream stream);

/* `stream` waits for an event that was captured on `source`. */
CUresult capture_join(CUstream stream, CUstream source);
void capture_invalidate(CUgraph capture);
void capture_abandon(CUgraph capture);
