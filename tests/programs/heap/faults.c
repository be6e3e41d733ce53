/* A heap's whole life, for a driver that fails one call. A block may then be out of the GPU's
 * reach, but its contents must be right. For a threshold of 64K. */
#include "tests/programs/heap/kit.h"

enum { SIZE = 128 << 10, BLOCKS = 3 };

/* The failure may hit the program's own call. */
#define RETRY(call) CHECK((call) ? (call) : CUDA_SUCCESS)

static void *blocks[BLOCKS];

static void make_block(uint32_t i) {
    EXPECT(blocks[i] = malloc(SIZE));
    host_fill(blocks[i], SIZE, i);
}

static bool blocks_hold(void) {
    bool hold = true;
    for (uint32_t i = 0; i < BLOCKS; i++)
        hold &= host_holds(blocks[i], SIZE, i);
    return hold;
}

static void use_gpu(void) {
    CUcontext context, current;
    CUdeviceptr scratch;
    RETRY(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
    make_block(1);
    make_block(2);
    RETRY(launch(kernel("nothing"), NULL, NULL));
    RETRY(cuMemAlloc_v2(&scratch, SIZE));
    RETRY(cuMemcpyHtoDAsync_v2(scratch, blocks[1], SIZE, NULL));
    memset(blocks[1], 0, SIZE);
    RETRY(cuMemcpyDtoHAsync_v2(blocks[1], scratch, SIZE, NULL));
    EXPECT(blocks_hold() && (blocks[2] = realloc(blocks[2], 2 * SIZE)));
    RETRY(cuMemHostRegister_v2(blocks[2], SIZE, 0));
    RETRY(cuMemHostUnregister(blocks[2]));
    CHECK(cuCtxGetCurrent(&current));
    EXPECT(current == context);
}

static void whole_life(void) {
    make_block(0);
    RETRY(cuInit(0));
    for (int round = 0; round < 2; round++) {
        use_gpu();
        pid_t child = fork();
        if (child == 0)
            _exit(!blocks_hold());
        expect_success_of(child);
        RETRY(cuDevicePrimaryCtxReset_v2(0));
        forget_kernels();
        EXPECT(blocks_hold());
        free(blocks[1]);
        free(blocks[2]);
    }
    free(blocks[0]);
}

MAIN(SCENARIO(whole_life))
