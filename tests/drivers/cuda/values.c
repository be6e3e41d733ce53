#include "tests/drivers/cuda/values.h"

#include <unistd.h>

#include "tests/drivers/cuda/access.h"
#include "tests/drivers/cuda/regions.h"
#include "tests/drivers/cuda/streams.h"

/* "At least" is cyclic: the difference is read as signed. */
static bool is_met(const struct value_operation *operation, uint64_t found) {
    uint64_t difference = (found - operation->value) << (64 - 8 * operation->size);
    return operation->flags == CU_STREAM_WAIT_VALUE_EQ ? !difference : (int64_t)difference >= 0;
}

static void run_wait(const struct work *work) {
    uint64_t found = 0;
    while (gpu_read(work, work->value.address, &found, work->value.size) &&
           !is_met(&work->value, found))
        usleep(100);
}

static void run_write(const struct work *work) {
    gpu_write(work, work->value.address, &work->value.value, work->value.size);
}

/* NVIDIA documents that these calls do not take managed memory. */
static CUresult submit(CUstream stream, struct value_operation operation,
                       void (*run)(const struct work *)) {
    TRY(stream_open(stream, &stream));
    const struct region *region = region_at(operation.address);
    REQUIRE(region && region->kind != REGION_MANAGED && operation.address % operation.size == 0,
            INVALID_VALUE);
    REQUIRE(operation.flags <= 1, NOT_SUPPORTED);
    stream_submit(
        stream,
        &(struct work){.type = CU_GRAPH_NODE_TYPE_BATCH_MEM_OP, .run = run, .value = operation});
    return CUDA_SUCCESS;
}

CUresult value_await(CUstream stream, struct value_operation operation) {
    return submit(stream, operation, run_wait);
}

CUresult value_write(CUstream stream, struct value_operation operation) {
    return submit(stream, operation, run_write);
}
