/* `ipc_export works|fails`: exports a large block twice, and a small one, which always works. */
#include "common.cuh"

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    const bool should_work = strcmp(argv[1], "works") == 0;
    uint32_t *small = device_words(1024, 1), *large = device_words(16 * WORDS_PER_MIB, 2);
    cudaIpcMemHandle_t handle;
    CHECK(cudaIpcGetMemHandle(&handle, small));
    for (int attempt = 0; attempt < 2; attempt++)
        REQUIRE((cudaIpcGetMemHandle(&handle, large) == cudaSuccess) == should_work);
    CHECK(cudaFree(large));
}
