/* What the scenarios about device blocks share. */
#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <pthread.h>

#include "tests/programs/cuda/support.h"

/* A number with an optional K, M or G. */
static inline size_t parse_size(const char *text) {
    char *unit;
    size_t size = strtoull(text, &unit, 10);
    return size << (*unit == 'K' ? 10 : *unit == 'M' ? 20 : *unit == 'G' ? 30 : 0);
}

static inline CUdeviceptr pool_block(size_t size, CUstream stream) {
    CUdeviceptr address;
    CHECK(cuMemAllocAsync(&address, size, stream));
    return address;
}

static inline CUmemLocation on_device(int device) {
    return (CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, device};
}

static inline CUmemoryPool new_pool(int type, int handle_types, CUmemLocation location) {
    CUmemoryPool pool;
    CHECK(cuMemPoolCreate(
        &pool,
        &(CUmemPoolProps){.allocType = type, .handleTypes = handle_types, .location = location}));
    return pool;
}

static inline CUcontext current_context(void) {
    CUcontext context;
    CHECK(cuCtxGetCurrent(&context));
    return context;
}

/* Holds a stream up until `open_latch`. The word is the driver's pinned memory: never routed. */
static inline uint32_t *close_latch(CUstream stream) {
    uint32_t *latch;
    CHECK(cuMemHostAlloc((void **)&latch, sizeof *latch, CU_MEMHOSTALLOC_PORTABLE));
    *latch = 0;
    CHECK(LAUNCH("spin", stream, &latch));
    return latch;
}

static inline void open_latch(uint32_t *latch) {
    __atomic_store_n(latch, 1, __ATOMIC_SEQ_CST);
}

/* Gives the latch, behind which the block is written and then freed. */
static inline uint32_t *write_and_free_late(CUdeviceptr block, size_t size, CUstream stream) {
    uint32_t *latch = close_latch(stream);
    gpu_fill(block, size, 1, stream);
    CHECK(cuMemFreeAsync(block, stream));
    return latch;
}

/* Once the latch has opened, the block still holds what `stream` wrote before. */
static inline void expect_no_late_writes(CUdeviceptr block, size_t size, CUstream stream,
                                         uint32_t *latch) {
    gpu_fill(block, size, 2, stream);
    CHECK(cuStreamSynchronize(stream));
    open_latch(latch);
    EXPECT(gpu_holds(block, size, 2));
}

static inline CUgraphExec end_capture(CUstream stream) {
    CUgraph graph;
    CUgraphExec exec;
    CHECK(cuStreamEndCapture(stream, &graph));
    CHECK(cuGraphInstantiateWithFlags(&exec, graph, 0));
    CHECK(cuGraphDestroy(graph));
    return exec;
}

/* An array too large for any card makes the shim release what it has kept, with no message. Twice,
 * as a call that is made to fail may be among these. */
static inline void empty_cache(void) {
    CUarray array;
    CHECK(cuCtxSynchronize());
    for (int i = 0; i < 2; i++)
        EXPECT(cuArrayCreate_v2(&array, &(CUDA_ARRAY_DESCRIPTOR){1 << 17, 1 << 17, 3, 1}) !=
               CUDA_SUCCESS);
}

/* Runs `work` on `count` new threads, at most 16, each with its index, and waits for them. */
static inline pthread_barrier_t *meeting_place(void) {
    static pthread_barrier_t barrier;
    return &barrier;
}

/* Threads may happen to run one after the other. Past this, all hold their blocks at once. */
static inline void meet_other_threads(void) {
    pthread_barrier_wait(meeting_place());
}

static inline void on_threads(size_t count, void *(*work)(void *index)) {
    pthread_t threads[16];
    EXPECT(pthread_barrier_init(meeting_place(), NULL, (unsigned)count) == 0);
    for (size_t i = 0; i < count; i++)
        EXPECT(pthread_create(&threads[i], NULL, work, (void *)i) == 0);
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

/* The child's wait status. */
static inline int in_child(void (*run)(void)) {
    int status;
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        run();
        _exit(0);
    }
    EXPECT(waitpid(child, &status, 0) == child);
    return status;
}
