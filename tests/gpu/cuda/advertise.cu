/* `advertise GIB`: memory queries report that total, and free follows the live bytes. */
#include "common.cuh"

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    const size_t advertised = strtoull(argv[1], nullptr, 10) << 30, bytes = 64 * MIB;
    size_t before, during, after, total;
    void *block;
    CHECK(cudaMemGetInfo(&before, &total));
    CHECK(cudaMalloc(&block, bytes));
    CHECK(cudaMemGetInfo(&during, &total));
    CHECK(cudaFree(block));
    CHECK(cudaMemGetInfo(&after, &total));
    cudaDeviceProp properties;
    CHECK(cudaGetDeviceProperties(&properties, 0));

    printf("total %zu and %zu; free %zu, %zu, %zu\n", total, properties.totalGlobalMem, before,
           during, after);
    REQUIRE(total == advertised && properties.totalGlobalMem == advertised);
    REQUIRE(before <= total && before > total - 1024 * MIB);
    REQUIRE(before - during == bytes && after == before);
}
