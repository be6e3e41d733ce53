/* Kernel nodes whose results depend on how they are launched. */
#include "driver.cuh"
#include "graph.cuh"

#include <cooperative_groups.h>

static void need_clusters() {
    int has_clusters;
    CHECK(cudaDeviceGetAttribute(&has_clusters, cudaDevAttrClusterLaunch, 0));
    if (!has_clusters) {
        puts("the GPU has no clusters");
        exit(77);
    }
}

/* As PTX, since the cases are built for any GPU. */
static const char for_clusters[] = R"(
.version 8.0
.target sm_90
.address_size 64
.visible .entry add_cluster_size(.param .u64 word) {
    .reg .u32 size;
    .reg .u64 address;
    griddepcontrol.wait;
    ld.param.u64 address, [word];
    mov.u32 size, %cluster_nctarank;
    red.add.u32 [address], size;
    ret;
})";

/* With packed arguments, and a programmatic edge. */
static void cluster() {
    CUmodule module;
    CUfunction function;
    need_clusters();
    CHECK(DRIVER(cuModuleLoadData)(&module, for_clusters));
    CHECK(DRIVER(cuModuleGetFunction)(&function, module, "add_cluster_size"));
    CUlaunchAttribute attributes[2] = {};
    attributes[0].id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    attributes[0].value.clusterDim = {4, 1, 1};
    attributes[1].id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    attributes[1].value.programmaticStreamSerializationAllowed = 1;
    const CUlaunchConfig config = {8, 1, 1, 1, 1, 1, 0, stream, attributes, 2};
    size_t size = sizeof arrays[0];
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &arrays[ARRAYS - 1],
                     CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
    begin_capture();
    blend_all(1);
    CHECK(DRIVER(cuLaunchKernelEx)(&config, function, nullptr, extra));
    run_steps(end_capture(stream));
}

__global__ void mirror_through(uint32_t *words, uint32_t *scratch) {
    EACH_INDEX(i, COUNT) {
        scratch[i] += words[COUNT - 1 - i];
    }
    cooperative_groups::this_grid().sync();
    EACH_INDEX(i, COUNT) {
        words[i] = scratch[i];
    }
}

static void cooperative() {
    void *arguments[] = {&arrays[0], &arrays[1]};
    begin_capture();
    blend_all(1);
    CHECK(cudaLaunchCooperativeKernel(reinterpret_cast<void *>(mirror_through), 16, THREADS,
                                      arguments, 0, stream));
    run_steps(end_capture(stream));
}

constexpr int SHARED_BYTES = 60 << 10;

/* Aligned as a tensor map is. */
struct alignas(64) Target {
    uint32_t *words;
};

__global__ void reverse_in_shared(char amount, const __grid_constant__ Target target) {
    extern __shared__ uint32_t staged[];
    constexpr size_t STAGED = SHARED_BYTES / sizeof *staged;
    EACH_INDEX(i, STAGED) {
        staged[STAGED - 1 - i] = target.words[i] + amount;
    }
    __syncthreads();
    EACH_INDEX(i, STAGED) {
        target.words[i] = staged[i];
    }
}

/* A library may set the limit anew for each launch. */
static void shared_limit() {
    constexpr cudaFuncAttribute LIMIT = cudaFuncAttributeMaxDynamicSharedMemorySize;
    CHECK(cudaFuncSetAttribute(reverse_in_shared, LIMIT, SHARED_BYTES));
    begin_capture();
    blend_all(1);
    reverse_in_shared<<<1, THREADS, SHARED_BYTES, stream>>>(3, Target{array(4)});
    cudaGraphExec_t runnable = end_capture(stream);
    CHECK(cudaFuncSetAttribute(reverse_in_shared, LIMIT, 1024));
    run_steps(runnable);
}

int main(int argc, char **argv) {
    run_on_arrays(argc, argv, {SCENARIO(cluster), SCENARIO(cooperative), SCENARIO(shared_limit)});
}
