/* The program's functions, run in stream order. They must not call the driver. */
#include "tests/drivers/cuda/call.h"
#include "tests/drivers/cuda/capture.h"
#include "tests/drivers/cuda/nodes.h"

static void run_on_host(const struct work *work) {
    driver_lock();
    CUresult status = sticky_error;
    driver_unlock();
    in_host_callback = true;
    if (work->host.callback)
        work->host.callback(work->host.stream, status, work->host.data);
    else if (status == CUDA_SUCCESS)
        work->host.function(work->host.data);
    in_host_callback = false;
}

CUresult host_node_work(const CUDA_HOST_NODE_PARAMS *host, struct work *work) {
    REQUIRE(host && host->fn, INVALID_VALUE);
    *work = (struct work){.type = CU_GRAPH_NODE_TYPE_HOST,
                          .run = run_on_host,
                          .host = {.function = host->fn, .data = host->userData}};
    return CUDA_SUCCESS;
}

CUresult do_cuLaunchHostFunc(CUstream stream, CUhostFn function, void *data) {
    struct work work;
    TRY(host_node_work(&(CUDA_HOST_NODE_PARAMS){function, data}, &work));
    TRY(stream_open(stream, &stream));
    stream_submit(stream, &work);
    return CUDA_SUCCESS;
}

CUresult do_cuStreamAddCallback(CUstream stream, CUstreamCallback callback, void *data,
                                unsigned flags) {
    struct work work = {.type = CU_GRAPH_NODE_TYPE_HOST,
                        .run = run_on_host,
                        .host = {.callback = callback, .stream = stream, .data = data}};
    REQUIRE(callback && !flags, INVALID_VALUE);
    TRY(stream_open(stream, &stream));
    TRY(capture_forbid(stream));
    stream_submit(stream, &work);
    return CUDA_SUCCESS;
}
