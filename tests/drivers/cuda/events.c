/* Events, which also carry a capture from one stream to another. */
#include "tests/drivers/cuda/call.h"
#include "tests/drivers/cuda/capture.h"
#include "tests/drivers/cuda/contexts.h"
#include "tests/drivers/cuda/graphs.h"
#include "tests/drivers/cuda/handles.h"
#include "tests/drivers/cuda/settings.h"

struct CUevent_st {
    CUcontext context;
    struct mark mark;
    uint64_t capture_id; /* if it was last recorded in a capture */
    struct node_set after;
};

CUresult do_cuEventCreate(CUevent *event, unsigned flags) {
    REQUIRE(event && flags <= 7, INVALID_VALUE);
    *event = handle_new(HANDLE_EVENT, sizeof **event, context_current());
    (*event)->context = context_current();
    return CUDA_SUCCESS;
}

CUresult do_cuEventDestroy(CUevent event) {
    REQUIRE(handle_is(HANDLE_EVENT, event), INVALID_HANDLE);
    free(event->after.nodes);
    handle_drop(event);
    return CUDA_SUCCESS;
}

CUresult do_cuEventRecord(CUevent event, CUstream stream) {
    TRY(stream_open(stream, &stream));
    REQUIRE(handle_is(HANDLE_EVENT, event) && event->context == stream->context, INVALID_HANDLE);
    event->capture_id = stream->capture ? stream->capture->id : 0;
    event->after.count = 0;
    node_set_add(&event->after, stream->frontier);
    if (!stream->capture)
        stream_submit(stream, &(struct work){.type = CU_GRAPH_NODE_TYPE_EMPTY});
    event->mark = stream_mark(stream);
    return CUDA_SUCCESS;
}

CUresult do_cuCtxRecordEvent(CUcontext context, CUevent event) {
    TRY(context_check(context));
    REQUIRE(handle_is(HANDLE_EVENT, event) && event->context == context, INVALID_HANDLE);
    TRY(capture_check_context_wait(context));
    event->capture_id = 0;
    event->mark = streams_mark(context);
    return CUDA_SUCCESS;
}

static CUgraph capture_of(CUevent event) {
    CUgraph capture = event->capture_id ? event->mark.stream->capture : NULL;
    return capture && capture->id == event->capture_id ? capture : NULL;
}

static CUresult check_observable(CUevent event) {
    REQUIRE(handle_is(HANDLE_EVENT, event), INVALID_HANDLE);
    if (capture_of(event))
        capture_invalidate(capture_of(event));
    return event->capture_id ? CUDA_ERROR_CAPTURED_EVENT : CUDA_SUCCESS;
}

CUresult do_cuEventQuery(CUevent event) {
    TRY(check_observable(event));
    return mark_is_reached(event->mark) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult do_cuEventElapsedTime(float *milliseconds, CUevent start, CUevent stop) {
    TRY(do_cuEventQuery(start));
    TRY(do_cuEventQuery(stop));
    return GIVE(milliseconds, (float)settings.elapsed_microseconds / 1000);
}

CUresult do_cuEventSynchronize(CUevent event) {
    TRY(check_observable(event));
    mark_await(event->mark);
    return sticky_error;
}

CUresult do_cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
    TRY(stream_open(stream, &stream));
    REQUIRE(handle_is(HANDLE_EVENT, event), INVALID_HANDLE);
    REQUIRE(!flags, INVALID_VALUE);
    if (capture_of(event))
        return capture_join(stream, event->mark.stream, event->after);
    REQUIRE(!event->capture_id, INVALID_VALUE);
    if (stream->capture && event->mark.stream) {
        capture_invalidate(stream->capture);
        return CUDA_ERROR_STREAM_CAPTURE_ISOLATION;
    }
    stream_order_after(stream, event->mark);
    return CUDA_SUCCESS;
}
