/* Prints what the runtime says of each GPU, one JSON object a line. */
#include "common.cuh"

static int attribute(int device, cudaDeviceAttr which) {
    int value;
    CHECK(cudaDeviceGetAttribute(&value, which, device));
    return value;
}

int main() {
    int count, driver;
    CHECK(cudaGetDeviceCount(&count));
    CHECK(cudaDriverGetVersion(&driver));
    for (int device = 0; device < count; device++) {
        cudaDeviceProp properties;
        CHECK(cudaGetDeviceProperties(&properties, device));
        printf("{\"driver\": %d, \"memory\": %zu, \"managed\": %d, \"concurrent_managed\": %d, "
               "\"pageable\": %d, \"host_page_tables\": %d, \"pinned\": %d, "
               "\"pin_in_place\": %d}\n",
               driver, properties.totalGlobalMem, attribute(device, cudaDevAttrManagedMemory),
               attribute(device, cudaDevAttrConcurrentManagedAccess),
               attribute(device, cudaDevAttrPageableMemoryAccess),
               attribute(device, cudaDevAttrPageableMemoryAccessUsesHostPageTables),
               attribute(device, cudaDevAttrCanMapHostMemory),
               attribute(device, cudaDevAttrCanUseHostPointerForRegisteredMem));
    }
}
