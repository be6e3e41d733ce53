/* A library for plugin_host. Tests copy it under the names that rules look for. */
#include "tests/programs/cuda/device_kit.h"

__attribute__((visibility("default"))) int pass_on(void *rest);

int pass_on(void *rest) {
    int (**next)(void *) = rest;
    if (*next) {
        /* A tail call would take this library off the stack. */
        volatile int status = (*next)(next + 1);
        return status;
    }
    start_gpu(0);
    CUdeviceptr plain = device_block(4 * MIB), pooled = pool_block(4 * MIB, NULL);
    CUipcMemHandle handle;
    printf("%s %s %s\n", memory_kind(plain), memory_kind(pooled),
           cuIpcGetMemHandle(&handle, plain) ? "private" : "exported");
    CHECK(cuMemFree_v2(plain));
    CHECK(cuMemFreeAsync(pooled, NULL));
    return 0;
}
