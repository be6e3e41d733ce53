/* Blocks outlive contexts, and the driver itself. */
#include "tests/programs/heap/kit.h"

static CUcontext context;

static void outlive(void (*begin)(void), void (*end)(void)) {
    begin();
    uint32_t *block = used_block(LARGE, 0);
    for (uint32_t round = 0; round < 3; round++) {
        uint32_t *freed_late = used_block(LARGE, 9);
        free(used_block(LARGE, 8));
        end();
        forget_kernels();
        EXPECT(host_holds(block, LARGE, round) && host_holds(freed_late, LARGE, 9));
        free(freed_late);
        void *between = malloc(2 * LARGE);
        begin();
        expect_gpu_reaches(between, 2 * LARGE, 5);
        expect_gpu_reaches(block, LARGE, round + 1);
        free(between);
    }
    free(block);
}

static void retain(void) {
    start_gpu(0);
}

static void reset_primary(void) {
    CHECK(cuDevicePrimaryCtxReset_v2(0));
}

static void release_primary(void) {
    CHECK(cuDevicePrimaryCtxRelease_v2(0));
}

static void create(void) {
    CHECK(cuInit(0));
    CHECK(cuCtxCreate_v3(&context, NULL, 0, 0, 0));
}

static void destroy(void) {
    CHECK(cuCtxDestroy_v2(context));
}

static void reset(void) {
    outlive(retain, reset_primary);
}

static void last_release(void) {
    outlive(retain, release_primary);
}

static void destruction(void) {
    outlive(create, destroy);
}

static uint32_t *lasting;

static void use_while_ending(const char *moment) {
    static size_t size = LARGE;
    EXPECT(host_holds(lasting, LARGE, 6));
    EXPECT((lasting = realloc(lasting, size *= 2)) && host_holds(lasting, LARGE, 6));
    puts(moment);
}

static void before_driver_ends(void) {
    use_while_ending("before the driver ends");
}

static void after_driver_ends(void) {
    use_while_ending("after it");
}

__attribute__((destructor)) static void in_destructor(void) {
    if (lasting) {
        use_while_ending("in a destructor");
        free(lasting);
    }
}

static void exit_handlers(void) {
    atexit(after_driver_ends);
    start_gpu(0);
    atexit(before_driver_ends);
    lasting = used_block(LARGE, 6);
}

MAIN(SCENARIO(reset), SCENARIO(last_release), SCENARIO(destruction), SCENARIO(exit_handlers))
