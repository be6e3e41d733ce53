/* paging_remap: a handle on the host takes the address of one on the device, and a kernel names it.
 * Calls of cuCtxGetId mark that launch in the log. Prints the address. */
#include "tests/programs/cuda/paging_kit.h"

int main(void) {
    struct crowd crowd;
    unsigned long long id;
    start_gpu(0);
    crowd_gather(&crowd, 12, NULL);
    CUdeviceptr address = reserve(GRANULE);
    Handle first = new_handle(GRANULE), second = new_handle(GRANULE);
    map_at(address, GRANULE, first);
    gpu_fill(address, SAMPLE, 1, NULL);
    CHECK(cuCtxSynchronize());
    CHECK(cuMemUnmap(address, GRANULE));
    map_at(address, GRANULE, second);
    CHECK(cuCtxGetId(NULL, &id));
    gpu_fill(address, SAMPLE, 2, NULL);
    CHECK(cuCtxGetId(NULL, &id));
    EXPECT(gpu_holds(address, SAMPLE, 2));
    crowd_check_and_free(&crowd);
    printf("%#llx\n", address);
}
