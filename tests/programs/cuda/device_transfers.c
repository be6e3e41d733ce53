/* device_transfers: every form of copy, memset and launch, each between blocks that a pager will
 * have sent away by then. Prints a checksum of the blocks. */
#include "tests/programs/cuda/paging_kit.h"

enum { COUNT = 16, PITCH = 256, WIDTH = 100, ROWS = 4, LAYERS = 3, BYTES = 1000 };

static struct crowd crowd;
static CUstream stream;
static CUdeviceptr to, from;
static unsigned turn;

/* The kernel between two turns is what makes blocks move. */
static void next_turn(void) {
    CHECK(cuCtxSynchronize());
    turn++;
    for (size_t i = 0; i < 3; i++)
        gpu_add(crowd.blocks[(3 * turn + i) % COUNT], SAMPLE, turn, NULL);
    CHECK(cuCtxSynchronize());
    to = crowd.blocks[(3 * turn + 5) % COUNT] + 4 * turn;
    from = crowd.blocks[(3 * turn + 8) % COUNT];
}

#define TURN(call)                                                                                 \
    do {                                                                                           \
        next_turn();                                                                               \
        CHECK(call);                                                                               \
    } while (0)

/* A call and its Async form, each with its per-thread twin. */
#define FOUR_TURNS(blocking, queued, ...)                                                          \
    TURN(blocking(__VA_ARGS__));                                                                   \
    TURN(blocking##_ptds(__VA_ARGS__));                                                            \
    TURN(queued(__VA_ARGS__, stream));                                                             \
    TURN(queued##_ptsz(__VA_ARGS__, NULL))

#define SHAPE                                                                                      \
    .srcMemoryType = CU_MEMORYTYPE_DEVICE, .srcDevice = from, .srcPitch = PITCH, .srcY = 1,        \
    .dstMemoryType = CU_MEMORYTYPE_DEVICE, .dstDevice = to, .dstPitch = PITCH, .dstXInBytes = 8,   \
    .WidthInBytes = WIDTH, .Height = ROWS
#define BOX SHAPE, .srcHeight = ROWS + 1, .dstHeight = ROWS, .Depth = LAYERS

static void copies(void) {
    static char host[BYTES];
    CUcontext context = current_context();
    FOUR_TURNS(cuMemcpy, cuMemcpyAsync, to, from, BYTES);
    FOUR_TURNS(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2, to, from, BYTES);
    FOUR_TURNS(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2, host, from, BYTES);
    FOUR_TURNS(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2, to, host, BYTES);
    FOUR_TURNS(cuMemcpyPeer, cuMemcpyPeerAsync, to, context, from, context, BYTES);
    FOUR_TURNS(cuMemcpy2D_v2, cuMemcpy2DAsync_v2, &(CUDA_MEMCPY2D){SHAPE});
    FOUR_TURNS(cuMemcpy3D_v2, cuMemcpy3DAsync_v2, &(CUDA_MEMCPY3D){BOX});
    TURN(cuMemcpy2DUnaligned_v2(&(CUDA_MEMCPY2D){SHAPE}));
    TURN(cuMemcpyBatchAsync_v2(&to, &from, &(size_t){BYTES}, 1,
                               &(CUmemcpyAttributes){.srcAccessOrder = 1}, &(size_t){0}, 1,
                               stream));
}

static void memsets(void) {
    FOUR_TURNS(cuMemsetD8_v2, cuMemsetD8Async, to, turn, WIDTH);
    FOUR_TURNS(cuMemsetD16_v2, cuMemsetD16Async, to, turn, WIDTH);
    FOUR_TURNS(cuMemsetD32_v2, cuMemsetD32Async, to, turn, WIDTH);
    FOUR_TURNS(cuMemsetD2D8_v2, cuMemsetD2D8Async, to, PITCH, turn, 10, ROWS);
    FOUR_TURNS(cuMemsetD2D16_v2, cuMemsetD2D16Async, to, PITCH, turn, 10, ROWS);
    FOUR_TURNS(cuMemsetD2D32_v2, cuMemsetD2D32Async, to, PITCH, turn, 10, ROWS);
}

static void launches(void) {
    CUfunction copy = kernel("copy");
    CUlaunchConfig config = {1, 1, 1, 32, 1, 1, 0, NULL, NULL, 0};
    void *arguments[] = {&to, &from, &(uint64_t){WIDTH}};
    TURN(cuLaunchKernel_ptsz(copy, 1, 1, 1, 32, 1, 1, 0, NULL, arguments, NULL));
    TURN(cuLaunchKernelEx(&config, copy, arguments, NULL));
    TURN(cuLaunchKernelEx_ptsz(&config, copy, arguments, NULL));
    TURN(cuLaunchCooperativeKernel(copy, 1, 1, 1, 32, 1, 1, 0, stream, arguments));
    TURN(cuLaunchCooperativeKernel_ptsz(copy, 1, 1, 1, 32, 1, 1, 0, NULL, arguments));
    TURN(cuLaunchKernel(copy, 1, 1, 1, 32, 1, 1, 0, stream, NULL,
                        (void *[]){CU_LAUNCH_PARAM_BUFFER_POINTER, (uint64_t[]){to, from, WIDTH},
                                   CU_LAUNCH_PARAM_BUFFER_SIZE, &(size_t){24},
                                   CU_LAUNCH_PARAM_END}));
}

int main(void) {
    start_gpu(0);
    stream = new_stream(CU_STREAM_NON_BLOCKING);
    crowd_gather(&crowd, COUNT, NULL);
    copies();
    memsets();
    launches();
    CHECK(cuCtxSynchronize());
    uint64_t hash = 0, words[SAMPLE / sizeof(uint64_t)];
    for (size_t i = 0; i < COUNT; i++) {
        CHECK(cuMemcpyDtoH_v2(words, crowd.blocks[i], SAMPLE));
        hash = hash_words(hash, words, SAMPLE / sizeof *words);
    }
    printf("%016llx\n", (unsigned long long)hash);
}
