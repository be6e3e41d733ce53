/* A kernel reads and writes blocks through tensor maps that are kept in device memory. */
#include "driver.cuh"
#include "products.cuh"

constexpr int COUNT = 8;
constexpr unsigned TILE = 64, TILE_BYTES = TILE * TILE * sizeof(uint32_t);
constexpr unsigned COLUMNS = 4096, ROWS = BLOCK_WORDS / COLUMNS;

__global__ void scramble_tiles(const CUtensorMap *map) {
    __shared__ alignas(128) uint32_t words[TILE * TILE];
    __shared__ uint64_t arrival;
    unsigned tile = __cvta_generic_to_shared(words), barrier = __cvta_generic_to_shared(&arrival);
    unsigned x = blockIdx.x * TILE, y = blockIdx.y * TILE;
    if (threadIdx.x == 0)
        asm volatile("mbarrier.init.shared::cta.b64 [%1], 1;\n"
                     "fence.proxy.async;\n"
                     "fence.proxy.tensormap::generic.acquire.sys [%2], 128;\n"
                     "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%1], %5;\n"
                     "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     " [%0], [%2, {%3, %4}], [%1];"
                     :
                     : "r"(tile), "r"(barrier), "l"(map), "r"(x), "r"(y), "n"(TILE_BYTES)
                     : "memory");
    __syncthreads();
    for (unsigned has_arrived = 0; !has_arrived;)
        asm volatile("{ .reg .pred done;\n"
                     "mbarrier.try_wait.parity.shared::cta.b64 done, [%1], 0;\n"
                     "selp.u32 %0, 1, 0, done; }"
                     : "=r"(has_arrived)
                     : "r"(barrier)
                     : "memory");

    for (unsigned i = threadIdx.x; i < TILE * TILE; i += blockDim.x)
        words[i] = scrambled(words[i]);
    asm volatile("fence.proxy.async;" : : : "memory");
    __syncthreads();
    if (threadIdx.x == 0)
        asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%1, {%2, %3}], [%0];\n"
                     "cp.async.bulk.commit_group;\n"
                     "cp.async.bulk.wait_group 0;"
                     :
                     : "r"(tile), "l"(map), "r"(x), "r"(y)
                     : "memory");
}

static CUtensorMap map_of(uint32_t *words) {
    const cuuint64_t sizes[] = {COLUMNS, ROWS}, row_bytes[] = {COLUMNS * sizeof *words};
    const cuuint32_t tile[] = {TILE, TILE}, steps[] = {1, 1};
    alignas(64) CUtensorMap map;
    CHECK(DRIVER(cuTensorMapEncodeTiled)(
        &map, CU_TENSOR_MAP_DATA_TYPE_UINT32, 2, words, sizes, row_bytes, tile, steps,
        CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE,
        CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
    return map;
}

int main() {
    int major;
    CHECK(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0));
    if (major < 9) {
        puts("tensor maps need compute capability 9.0");
        return 77;
    }
    Products products;
    uint32_t *blocks[COUNT];
    CUtensorMap *maps;
    CHECK(cudaMalloc(&maps, COUNT * sizeof *maps));
    for (int i = 0; i < COUNT; i++) {
        blocks[i] = device_words(BLOCK_WORDS, i);
        CUtensorMap map = map_of(blocks[i]);
        CHECK(cudaMemcpy(&maps[i], &map, sizeof map, cudaMemcpyHostToDevice));
    }
    for (int round = 0; round < ROUNDS; round++) {
        products.queue();
        for (int i = 0; i < COUNT; i++)
            scramble_tiles<<<dim3(COLUMNS / TILE, ROWS / TILE), THREADS>>>(&maps[i]);
        blend<<<BLOCKS, THREADS>>>(blocks[round], blocks[round + 1], BLOCK_WORDS);
    }
    products.finish(blocks);
}
