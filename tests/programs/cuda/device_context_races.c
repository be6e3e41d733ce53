/* device_context_races SCENARIO: one thread ends a context, and another gets the same handle before
 * that call has returned. It needs SIM_LINGER and SIM_REUSE_CONTEXTS. */
#include <unistd.h>

#include "tests/programs/cuda/paging_kit.h"

enum { CROWD = 12 };

static void *destroy(void *context) {
    CHECK(cuCtxDestroy_v2(context));
    return NULL;
}

static void *release(void *context) {
    CHECK(cuDevicePrimaryCtxRelease_v2(0));
    return context;
}

static void *reset(void *context) {
    CHECK(cuDevicePrimaryCtxReset_v2(0));
    return context;
}

static CUcontext create(void) {
    CUcontext context;
    CHECK(cuCtxCreate_v2(&context, 0, 0));
    return context;
}

static CUcontext retain(void) {
    return start_gpu(0);
}

/* Returns once the context has ended, which is before the thread's call does. */
static pthread_t end_on_thread(void *(*end)(void *), CUcontext context) {
    pthread_t thread;
    unsigned long long id;
    EXPECT(pthread_create(&thread, NULL, end, context) == 0);
    while (cuCtxGetId(context, &id) == CUDA_SUCCESS)
        usleep(1000);
    return thread;
}

static void race(CUcontext (*begin)(void), void *(*end)(void *)) {
    struct crowd crowd;
    CUcontext first = begin();
    crowd_gather(&crowd, CROWD, NULL);
    crowd_sweep(&crowd, 2, NULL);
    crowd_check_and_free(&crowd);
    CHECK(cuCtxSetCurrent(NULL));

    pthread_t thread = end_on_thread(end, first);
    EXPECT(begin() == first);
    forget_kernels();
    crowd_gather(&crowd, CROWD, NULL);
    pthread_join(thread, NULL);
    crowd_sweep(&crowd, 2, NULL);
    crowd_check_and_free(&crowd);
}

static void destroyed(void) {
    race(create, destroy);
}

static void released(void) {
    race(retain, release);
}

static void was_reset(void) {
    race(retain, reset);
}

/* The first heap block makes the shim create a context of its own. */
static void handle_goes_to_shim(void) {
    CUcontext ending = create();
    retain();
    pthread_t thread = end_on_thread(destroy, ending);
    void *memory = malloc(4 * MIB);
    gpu_fill(ADDRESS(memory), SAMPLE, 1, NULL);
    pthread_join(thread, NULL);
    gpu_add(ADDRESS(memory), SAMPLE, 1, NULL);
    CHECK(cuCtxSynchronize());
    EXPECT(host_holds(memory, SAMPLE, 2));
    free(memory);
    empty_cache();
}

static void reset_waits_for_retaining_thread(void) {
    pthread_t thread;
    CUcontext context = retain();
    uint32_t *latch = close_latch(NULL);
    EXPECT(pthread_create(&thread, NULL, reset, context) == 0);
    usleep(500000);
    retain();
    open_latch(latch);
    pthread_join(thread, NULL);
}

int main(int argc, char **argv) {
    static const struct scenario scenarios[] = {SCENARIO(destroyed),
                                                SCENARIO(released),
                                                SCENARIO(was_reset),
                                                SCENARIO(handle_goes_to_shim),
                                                SCENARIO(reset_waits_for_retaining_thread),
                                                {0}};
    CHECK(cuInit(0));
    return run_scenario(scenarios, argc, argv);
}
