/* Graphs of every shape and kind of node, each of which names more memory than the card may hold.
 */
#include "graph.cuh"

static void follow(cudaStream_t follower, cudaStream_t leader) {
    cudaEvent_t event = new_event();
    CHECK(cudaEventRecord(event, leader));
    CHECK(cudaStreamWaitEvent(follower, event));
    CHECK(cudaEventDestroy(event));
}

static void forked() {
    cudaStream_t side = new_stream();
    begin_capture();
    for (int i = 0; i < ARRAYS; i += 2) {
        follow(side, stream);
        linger<<<1, 1, 0, i % 4 ? side : stream>>>();
        blend<<<BLOCKS, THREADS, 0, stream>>>(array(i), array(i + ARRAYS - 1), COUNT);
        blend<<<BLOCKS, THREADS, 0, side>>>(array(i + 1), array(i + ARRAYS - 2), COUNT);
        follow(stream, side);
    }
    cudaGraphExec_t runnable = end_capture(stream);
    run_steps(runnable);
    CHECK(cudaGraphExecDestroy(runnable));
}

static void scramble_on_cpu(void *words) {
    for (size_t i = 0; i < WORDS_PER_MIB; i++)
        static_cast<uint32_t *>(words)[i] = scrambled(static_cast<uint32_t *>(words)[i]);
}

static void transfers() {
    void *host;
    CHECK(cudaMallocHost(&host, MIB));
    begin_capture();
    blend_all(1);
    CHECK(cudaMemcpyAsync(host, array(0) + 5, MIB, cudaMemcpyDeviceToHost, stream));
    CHECK(cudaLaunchHostFunc(stream, scramble_on_cpu, host));
    CHECK(cudaMemcpyAsync(array(1), host, MIB, cudaMemcpyHostToDevice, stream));
    CHECK(cudaMemcpyAsync(array(1) + 9, host, 64, cudaMemcpyDefault, stream));
    CHECK(cudaMemcpyAsync(array(2) + 1, array(3), BYTES - 4, cudaMemcpyDeviceToDevice, stream));
    CHECK(cudaMemcpy2DAsync(array(4), 8192, array(5), 4096, 1000, 3000, cudaMemcpyDefault, stream));
    CHECK(cudaMemsetAsync(array(6) + 1, 0x42, 3 * MIB + 1, stream));
    CHECK(cudaMemset2DAsync(array(7), 8192, 0x17, 1000, 3000, stream));
    run_steps(end_capture(stream));
}

/* The nodes are made last to first, and the source changes after it is instantiated. */
static void built() {
    cudaGraph_t graph = new_graph();
    cudaGraphNode_t later = Blend(0, 1).add(graph, nullptr);
    for (int i = 1; i < ARRAYS; i++) {
        cudaGraphNode_t node = Blend(i, i + 1).add(graph, nullptr);
#if CUDART_VERSION >= 13000
        CHECK(cudaGraphAddDependencies(graph, &node, &later, nullptr, 1));
#else
        CHECK(cudaGraphAddDependencies(graph, &node, &later, 1));
#endif
        later = node;
    }
    cudaGraphExec_t runnable = instantiate(graph);
    const Blend other(3, 7);
    CHECK(cudaGraphKernelNodeSetParams(later, &other.parameters));
    run_steps(runnable);
}

static void children() {
    cudaGraph_t graph = new_graph(), middle = new_graph();
    add_child(middle, Blend(2, 9).add(middle, nullptr), captured_blends(2));
    add_child(graph, add_child(graph, nullptr, captured_blends(1)), middle);
    cudaGraphExec_t runnable = instantiate(graph);
    CHECK(cudaGraphDestroy(graph));
    run_steps(runnable);
}

static void streams() {
    begin_capture();
    linger<<<1, 1, 0, stream>>>();
    blend_all(1);
    cudaGraphExec_t runnable = end_capture(stream);
    for (cudaStream_t each : {stream, new_stream(), cudaStreamLegacy, cudaStreamPerThread})
        CHECK(cudaGraphLaunch(runnable, each));
}

__device__ uint32_t flag_word;

__global__ void await_flag(volatile uint32_t *flag) {
    while (!*flag) {
    }
    *flag = 0;
}

__global__ void raise_flag(volatile uint32_t *flag) {
    *flag = 1;
}

/* One after the other, these two branches would never end. */
static void meeting() {
    uint32_t *flag;
    cudaStream_t side = new_stream();
    CHECK(cudaGetSymbolAddress(reinterpret_cast<void **>(&flag), flag_word));
    begin_capture();
    blend_all(1);
    follow(side, stream);
    await_flag<<<1, 1, 0, stream>>>(flag);
    raise_flag<<<1, 1, 0, side>>>(flag);
    follow(stream, side);
    run_steps(end_capture(stream));
}

static void conditional() {
    cudaGraph_t graph = new_graph();
    cudaGraphNodeParams choice = {};
    choice.type = cudaGraphNodeTypeConditional;
    choice.conditional.type = cudaGraphCondTypeIf;
    choice.conditional.size = 1;
    CHECK(cudaGraphConditionalHandleCreate(&choice.conditional.handle, graph, 1,
                                           cudaGraphCondAssignDefault));
    add_node(graph, add_child(graph, nullptr, captured_blends(1)), &choice);
    Blend(0, 5).add(choice.conditional.phGraph_out[0], nullptr);
    cudaGraphExec_t runnable = instantiate(graph);
    for (int step = 0; step < STEPS; step++) {
        CHECK(cudaGraphLaunch(runnable, stream));
        blend_all(3);
    }
}

int main(int argc, char **argv) {
    run_on_arrays(argc, argv,
                  {SCENARIO(forked), SCENARIO(transfers), SCENARIO(built), SCENARIO(children),
                   SCENARIO(streams), SCENARIO(meeting), SCENARIO(conditional)});
}
