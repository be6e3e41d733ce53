/* What this host allows a pager: the link's speed one way and both ways, and that of pinning. */
#include "clock.cuh"
#include "tests/gpu/cuda/driver.cuh"

constexpr size_t BYTES = 128 * MIB, FRAME_BYTES = 32 * MIB;
constexpr int FRAMES = 16;

/* As the pager pins: host memory from the driver's virtual memory calls, where there is such. */
static double seconds_to_pin_a_frame() {
    int node = 0;
    DRIVER(cuDeviceGetAttribute)(&node, CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID, 0);
    CUmemAllocationProp kind = {};
    kind.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    kind.location = {CU_MEM_LOCATION_TYPE_HOST_NUMA, std::max(node, 0)};
    return seconds_of(FRAMES, [&, create = DRIVER(cuMemCreate)] {
        CUmemGenericAllocationHandle frame;
        void *plain;
        if (create(&frame, FRAME_BYTES, &kind, 0) != CUDA_SUCCESS)
            CHECK(cudaMallocHost(&plain, FRAME_BYTES));
    });
}

int main() {
    char *host, *device;
    CHECK(cudaMallocHost(&host, 2 * BYTES));
    CHECK(cudaMalloc(&device, 2 * BYTES));
    cudaStream_t inward = new_stream(), outward = new_stream();
    for (bool both_ways : {false, true}) {
        double seconds = best_seconds_of(8, 1, [&] {
            CHECK(cudaMemcpyAsync(device, host, BYTES, cudaMemcpyDefault, inward));
            if (both_ways)
                CHECK(cudaMemcpyAsync(host + BYTES, device + BYTES, BYTES, cudaMemcpyDefault,
                                      outward));
            finish_kernels();
        });
        printf("%s %f\n", both_ways ? "both_ways" : "one_way", BYTES / seconds / 1e9);
    }
    printf("pinning %f\n", FRAME_BYTES / seconds_to_pin_a_frame() / 1e9);

    size_t available, total;
    CHECK(cudaMemGetInfo(&available, &total));
    printf("available %zu\n", available);
}
