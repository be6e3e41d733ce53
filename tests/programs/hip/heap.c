/* Large blocks of the host heap in a HIP program. */
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/hip/support.h"

static char *filled_block(const char *name) {
    return memset(named(name, malloc(LARGE)), 7, LARGE);
}

static bool is_filled(const char *block) {
    return block[0] == 7 && memcmp(block, block + 1, LARGE - 1) == 0;
}

static char *used_block(const char *name) {
    char *block = filled_block(name);
    SAY("launching");
    CHECK(launch(block, NULL));
    CHECK(hipDeviceSynchronize());
    return block;
}

static void launches(void) {
    char *block = used_block("block");
    CHECK(launch(block, NULL));
    CHECK(hipDeviceSynchronize());
    EXPECT(is_filled(block));
    free(block);
}

static void forks(void) {
    char *block = used_block("block");
    pid_t child = fork();
    if (child == 0) {
        bool was_filled = is_filled(block);
        memset(block, 9, LARGE);
        free(block);
        free(filled_block("child's"));
        _exit(!was_filled);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQUAL(status, 0);
    EXPECT(is_filled(block));
    free(block);
}

static void reset(void) {
    char *block = used_block("block");
    CHECK(hipDeviceReset());
    SAY("reset");
    EXPECT(is_filled(block));
    CHECK(launch(block, NULL));
    CHECK(hipDeviceSynchronize());
    free(block);
}

/* The output must not depend on the shim. */
static void last_error(void) {
    int device;
    SHOW(hipSetDevice(99));
    char *volatile block = malloc(LARGE);
    SHOW(hipPeekAtLastError());
    free(block);
    SHOW(hipGetLastError());
    SHOW(hipGetLastError());

    SHOW(hipSetDevice(99));
    block = malloc(LARGE);
    SHOW(hipGetDevice(&device));
    SHOW(hipGetLastError());

    SHOW(hipSetDevice(99));
    free(block);
    SHOW(hipMemset(NULL, 0, 1));
    SHOW(hipGetLastError());
}

static void current_device(void) {
    int device = -1;
    CHECK(hipSetDevice(1));
    char *block = used_block("block");
    CHECK(hipSetDevice(0));
    free(block);
    CHECK(hipGetDevice(&device));
    EXPECT_EQUAL(device, 0);
}

static void registers(void) {
    char *block = used_block("block");
    void *on_device = NULL;
    CHECK(hipHostRegister(block, LARGE, hipHostRegisterMapped));
    CHECK(hipHostGetDevicePointer(&on_device, block, 0));
    CHECK(launch(on_device, NULL));
    CHECK(hipMemsetAsync(on_device, 7, MIB, NULL));
    CHECK(hipHostUnregister(block));
    CHECK(hipDeviceSynchronize());
    EXPECT(is_filled(block));
    free(block);
}

/* The stream is busy when the copy is queued, and must be idle when the call returns. */
#define FINISHES(copy) (CHECK(launch(NULL, stream)), CHECK(copy), CHECK(hipStreamQuery(stream)))

static void copies(void) {
    hipStream_t stream = new_stream();
    char *block = used_block("block"), on_stack[64] = "";
    void *device = device_block("device", MIB), *pinned = NULL;
    FINISHES(hipMemcpyAsync(device, block, MIB, hipMemcpyHostToDevice, stream));
    FINISHES(hipMemcpyDtoHAsync(block, device, MIB, stream));
    FINISHES(hipMemcpyAsync(on_stack, device, sizeof on_stack, hipMemcpyDeviceToHost, stream));

    /* The program's own pinned memory is still copied in the background. */
    CHECK(hipHostMalloc(&pinned, MIB, 0));
    CHECK(launch(NULL, stream));
    CHECK(hipMemcpyAsync(device, pinned, MIB, hipMemcpyHostToDevice, stream));
    SAY("queued");
    CHECK(hipStreamSynchronize(stream));
    free(block);
}

static void shaped_copies(void) {
    hipStream_t stream = new_stream();
    char *block = used_block("block");
    void *device = device_block("device", MIB);
    hipMemcpy3DParms box = {.srcPtr = make_hipPitchedPtr(device, 1024, 512, 16),
                            .dstPtr = make_hipPitchedPtr(block, 1024, 512, 16),
                            .extent = make_hipExtent(512, 16, 4),
                            .kind = hipMemcpyDeviceToHost};
    FINISHES(hipMemcpy2DAsync(device, 1024, block, 1024, 512, 512, hipMemcpyHostToDevice, stream));
    FINISHES(hipMemcpy3DAsync(&box, stream));
    free(block);
}

static void use_heap_in_callback(hipStream_t stream, hipError_t status, void *block) {
    (void)stream, (void)status;
    free(block);
    free(filled_block("callback's"));
}

static void callback(void) {
    hipStream_t stream = new_stream();
    CHECK(hipStreamAddCallback(stream, use_heap_in_callback, used_block("block"), 0));
    CHECK(hipStreamSynchronize(stream));
}

static void capture(void) {
    hipStream_t stream = new_stream();
    hipGraph_t graph = NULL;
    hipGraphExec_t runnable = NULL;
    char *before = used_block("before");
    CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    char *block = filled_block("block");
    free(before);
    CHECK(launch(block, stream));
    CHECK(hipStreamEndCapture(stream, &graph));
    CHECK(hipGraphInstantiate(&runnable, graph, NULL, NULL, 0));
    SAY("replaying");
    CHECK(hipGraphLaunch(runnable, stream));
    CHECK(hipStreamSynchronize(stream));
    free(block);
}

static void *work(void *unused) {
    hipStream_t stream = new_stream();
    for (int round = 0; round < 10; round++) {
        void *heap = malloc(4 * MIB), *device = NULL;
        CHECK(hipMalloc(&device, 4 * MIB));
        CHECK(launch(heap, stream));
        CHECK(hipFree(device));
        free(heap);
    }
    return unused;
}

/* They also race to start the runtime. */
static void threads(void) {
    pthread_t workers[4];
    for (int i = 0; i < 4; i++)
        EXPECT(pthread_create(&workers[i], NULL, work, NULL) == 0);
    for (int i = 0; i < 4; i++)
        pthread_join(workers[i], NULL);
}

static char *kept;

static void read_at_exit(void) {
    if (!is_filled(kept))
        _exit(1);
    free(kept);
    SAY("read at exit");
}

static void at_exit(void) {
    atexit(read_at_exit);
    kept = used_block("block");
}

int main(int argc, char **argv) {
    (void)argc;
    static const struct scenario scenarios[] = {SCENARIO(launches),
                                                SCENARIO(forks),
                                                SCENARIO(reset),
                                                SCENARIO(last_error),
                                                SCENARIO(current_device),
                                                SCENARIO(registers),
                                                SCENARIO(copies),
                                                SCENARIO(shaped_copies),
                                                SCENARIO(callback),
                                                SCENARIO(capture),
                                                SCENARIO(threads),
                                                SCENARIO(at_exit),
                                                {0}};
    return run_named(scenarios, argv);
}
