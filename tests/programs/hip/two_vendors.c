/* CUDA and HIP in one process. Each block is freed while the other vendor's is live. */
#include "tests/drivers/cuda/driver_api.h"
#include "tests/programs/hip/support.h"

int main(void) {
    CUcontext context;
    CUdeviceptr first, second;
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));

    CHECK(cuMemAlloc_v2(&first, LARGE));
    void *amd = device_block("amd", LARGE);
    void *heap = named("heap", malloc(LARGE));
    CHECK(cuMemAlloc_v2(&second, LARGE));
    CHECK(launch(amd, NULL));

    EXPECT(cuMemFree_v2((CUdeviceptr)amd) != 0);
    EXPECT(hipFree((void *)first) != hipSuccess);
    CHECK(cuMemFree_v2(first));
    CHECK(hipFree(amd));
    SHOW(is_mapped(amd));
    free(heap);
    CHECK(hipDeviceReset());
    CHECK(cuMemsetD8_v2(second, 1, LARGE));
    CHECK(cuMemFree_v2(second));
}
