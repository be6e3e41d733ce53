/* Copies from and into heap blocks, and the program's own registration of them. */
#include <stdatomic.h>

#include "tests/programs/heap/kit.h"

enum { ROW = 4096, SIZE = 512 * ROW };

static CUstream stream;
static CUdeviceptr on_device;

static void begin(void) {
    start_gpu(0);
    stream = new_stream(0);
    on_device = device_block(SIZE);
}

static CUresult by_direction(void *host, bool up) {
    return up ? cuMemcpyHtoDAsync_v2(on_device, host, SIZE, stream)
              : cuMemcpyDtoHAsync_v2(host, on_device, SIZE, stream);
}

static CUresult by_address(void *host, bool up) {
    return cuMemcpyAsync(up ? on_device : ADDRESS(host), up ? ADDRESS(host) : on_device, SIZE,
                         stream);
}

static CUresult on_thread_stream(void *host, bool up) {
    return up ? cuMemcpyHtoDAsync_v2_ptsz(on_device, host, SIZE, NULL)
              : cuMemcpyDtoHAsync_v2_ptsz(host, on_device, SIZE, NULL);
}

static CUresult blocking(void *host, bool up) {
    return up ? cuMemcpyHtoD_v2(on_device, host, SIZE) : cuMemcpyDtoH_v2(host, on_device, SIZE);
}

#define SHAPE(host, up)                                                                            \
    .srcMemoryType = (up) ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE, .srcHost = (host),          \
    .dstMemoryType = (up) ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST, .dstHost = (host),          \
    .srcDevice = on_device, .dstDevice = on_device, .srcPitch = ROW, .dstPitch = ROW,              \
    .WidthInBytes = ROW, .Height = SIZE / ROW

static CUresult in_rows(void *host, bool up) {
    return cuMemcpy2DAsync_v2(&(CUDA_MEMCPY2D){SHAPE(host, up)}, stream);
}

static CUresult in_layers(void *host, bool up) {
    CUDA_MEMCPY3D copy = {SHAPE(host, up), .srcHeight = SIZE / ROW, .dstHeight = SIZE / ROW,
                          .Depth = 1};
    return cuMemcpy3DAsync_v2(&copy, stream);
}

/* Neither direction waits for its stream, as with pageable memory it need not. */
static void expect_finished_copies(void *host) {
    static CUresult (*const forms[])(void *, bool) = {by_direction, by_address, on_thread_stream,
                                                      blocking,     in_rows,    in_layers};
    for (uint32_t i = 0; i < sizeof forms / sizeof *forms; i++) {
        host_fill(host, SIZE, i);
        CHECK(forms[i](host, true));
        memset(host, 0, SIZE);
        EXPECT(gpu_holds(on_device, SIZE, i));
        CHECK(forms[i](host, false));
        EXPECT(host_holds(host, SIZE, i));
    }
}

static void async_copies(void) {
    begin();
    char *block = malloc(LARGE);
    EXPECT(block);
    expect_finished_copies(block);
    expect_gpu_reaches(block, LARGE, 1);
    expect_finished_copies(block);
    expect_finished_copies(block + MIB);
    free(block);
}

static void *launch_until_done(void *done) {
    start_gpu(0);
    CUstream own = new_stream(CU_STREAM_NON_BLOCKING);
    while (!*(atomic_bool *)done) {
        CHECK(launch(kernel("nothing"), own, NULL));
        CHECK(cuStreamSynchronize(own));
    }
    return NULL;
}

/* For a threshold of 4K. The other thread pins each block at some moment around its copy. */
static void copies_beside_launches(void) {
    enum { BLOCKS = 3000 };
    atomic_bool done = false;
    pthread_t thread;
    begin();
    EXPECT(pthread_create(&thread, NULL, launch_until_done, &done) == 0);
    for (uint32_t i = 0; i < BLOCKS; i++) {
        uint32_t *block = malloc(ROW), copied[WORDS(ROW)];
        EXPECT(block);
        host_fill(block, ROW, i);
        CHECK(cuMemcpyHtoDAsync_v2(on_device, block, ROW, stream));
        memset(block, 0, ROW);
        CHECK(cuMemcpyDtoHAsync_v2(copied, on_device, ROW, stream));
        EXPECT(host_holds(copied, ROW, i));
    }
    done = true;
    pthread_join(thread, NULL);
}

static void register_and_use(void *start, size_t size) {
    CUdeviceptr address;
    CHECK(cuMemHostRegister_v2(start, size, CU_MEMHOSTREGISTER_DEVICEMAP));
    EXPECT_EQUAL(cuMemHostRegister_v2(start, size, 0), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    CHECK(cuMemHostGetDevicePointer_v2(&address, start, 0));
    EXPECT(address == ADDRESS(start));
    expect_gpu_reaches(start, size, 3);
    CHECK(cuMemHostUnregister(start));
    EXPECT_EQUAL(cuMemHostUnregister(start), CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
}

static void registration(void) {
    begin();
    char *fresh = malloc(LARGE), *part_first = malloc(LARGE);
    register_and_use(fresh, LARGE);
    register_and_use(part_first + MIB, MIB);
    expect_gpu_reaches(part_first, LARGE, 4);
    expect_gpu_reaches(fresh, LARGE, 4);
    register_and_use(fresh, LARGE);
    register_and_use(fresh + MIB, MIB);

    size_t page = (size_t)getpagesize(), lead = ADDRESS(fresh) % page;
    CHECK(cuMemHostRegister_v2(fresh - lead, (lead + LARGE + page - 1) / page * page, 0));
    CHECK(cuMemHostUnregister(fresh - lead));
    expect_finished_copies(fresh);
    free(fresh);
    free(part_first);
}

/* The stream goes on only when this thread does, so a wait for the copy would never end. */
static void registered_copy_is_async(void) {
    begin();
    uint32_t *block = used_block(LARGE, 1);
    volatile uint32_t *flag;
    CHECK(cuMemHostAlloc((void **)&flag, sizeof *flag, CU_MEMHOSTALLOC_DEVICEMAP));
    *flag = 0;
    CHECK(cuMemHostRegister_v2(block, LARGE, 0));
    CHECK(LAUNCH("spin", stream, &flag));
    CHECK(by_direction(block, true));
    *flag = 1;
    EXPECT(gpu_holds(on_device, SIZE, 1));
    CHECK(cuMemHostUnregister(block));
    free(block);
}

static void registration_ends_with_context(void) {
    start_gpu(0);
    void *block = malloc(LARGE);
    CHECK(cuMemHostRegister_v2(block, LARGE, 0));
    CHECK(cuDevicePrimaryCtxReset_v2(0));
    start_gpu(0);
    expect_gpu_reaches(block, LARGE, 1);
    register_and_use(block, LARGE);
    free(block);
}

MAIN(SCENARIO(async_copies), SCENARIO(copies_beside_launches), SCENARIO(registration),
     SCENARIO(registered_copy_is_async), SCENARIO(registration_ends_with_context))
