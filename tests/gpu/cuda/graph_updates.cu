/* Every kind of update of an executable graph, between launches that are still queued. */
#include "graph.cuh"

static void kernels() {
    cudaGraph_t graph = new_graph();
    cudaGraphNode_t nodes[ARRAYS];
    for (int i = 0; i < ARRAYS; i++)
        nodes[i] = Blend(i, i + 1).add(graph, i ? nodes[i - 1] : nullptr);
    cudaGraphExec_t runnable = instantiate(graph);
    for (int step = 0; step < STEPS; step++) {
        for (int i = 0; i < ARRAYS; i++) {
            Blend changed(i, i + step + 2);
            CHECK(cudaGraphExecKernelNodeSetParams(runnable, nodes[i], &changed.parameters));
            changed.parameters.blockDim = 5000;
            changed.count = 1;
            REQUIRE(cudaGraphExecKernelNodeSetParams(runnable, nodes[i], &changed.parameters));
            cudaGetLastError();
        }
        CHECK(cudaGraphNodeSetEnabled(runnable, nodes[3], step % 2));
        CHECK(cudaGraphLaunch(runnable, stream));
    }
}

static uint32_t *host_word;

static void add_to_word(void *amount) {
    *host_word += static_cast<uint32_t>(reinterpret_cast<uintptr_t>(amount));
}

static void transfers() {
    cudaGraph_t graph = new_graph();
    cudaGraphNode_t first = add_child(graph, nullptr, captured_blends(1)), copy, set, call, upload;
    cudaMemsetParams setting = {array(2), 0, 7, 4, WORDS_PER_MIB, 1};
    cudaHostNodeParams calling = {add_to_word, nullptr};
    CHECK(cudaMallocHost(&host_word, sizeof *host_word));
    *host_word = 0;
    CHECK(cudaGraphAddMemcpyNode1D(&copy, graph, &first, 1, array(0), array(1), MIB,
                                   cudaMemcpyDeviceToDevice));
    CHECK(cudaGraphAddMemsetNode(&set, graph, &copy, 1, &setting));
    CHECK(cudaGraphAddHostNode(&call, graph, &set, 1, &calling));
    CHECK(cudaGraphAddMemcpyNode1D(&upload, graph, &call, 1, array(3), host_word, 4,
                                   cudaMemcpyHostToDevice));
    cudaGraphExec_t runnable = instantiate(graph);
    for (int step = 0; step < STEPS; step++) {
        setting.dst = array(step + 8);
        setting.value = step;
        calling.userData = reinterpret_cast<void *>(uintptr_t{1} << step);
        CHECK(cudaGraphExecMemcpyNodeSetParams1D(runnable, copy, array(step + 4), array(step), MIB,
                                                 cudaMemcpyDeviceToDevice));
        CHECK(cudaGraphExecMemsetNodeSetParams(runnable, set, &setting));
        CHECK(cudaGraphExecHostNodeSetParams(runnable, call, &calling));
        CHECK(cudaGraphLaunch(runnable, stream));
    }
}

static void general() {
    cudaGraph_t graph = new_graph();
    cudaGraphNode_t child = add_child(graph, nullptr, captured_blends(1));
    cudaGraphNode_t kernel = Blend(0, 1).add(graph, child);
    cudaGraphExec_t runnable = instantiate(graph);
    for (int step = 0; step < STEPS; step++) {
        Blend changed(step, step + 5);
        cudaGraphNodeParams launch = {}, body = {};
        launch.type = cudaGraphNodeTypeKernel;
        launch.kernel.func = changed.parameters.func;
        launch.kernel.gridDim = changed.parameters.gridDim;
        launch.kernel.blockDim = changed.parameters.blockDim;
        launch.kernel.kernelParams = changed.arguments;
        body.type = cudaGraphNodeTypeGraph;
        body.graph.graph = captured_blends(step + 2);
        CHECK(cudaGraphExecNodeSetParams(runnable, kernel, &launch));
        CHECK(cudaGraphExecNodeSetParams(runnable, child, &body));
        CHECK(cudaGraphDestroy(body.graph.graph));
        CHECK(cudaGraphLaunch(runnable, stream));
    }
}

static void children() {
    cudaGraph_t graph = new_graph();
    cudaGraphNode_t child = add_child(graph, Blend(0, 6).add(graph, nullptr), captured_blends(1));
    cudaGraphExec_t runnable = instantiate(graph);
    for (int step = 0; step < STEPS; step++) {
        cudaGraph_t newer = captured_blends(step + 2);
        CHECK(cudaGraphExecChildGraphNodeSetParams(runnable, child, newer));
        CHECK(cudaGraphDestroy(newer));
        CHECK(cudaGraphLaunch(runnable, stream));
    }
}

static void events() {
    cudaStream_t side = new_stream();
    cudaGraph_t graph = new_graph();
    cudaGraphNode_t wait, record;
    CHECK(cudaGraphAddEventWaitNode(&wait, graph, nullptr, 0, new_event()));
    cudaGraphNode_t body = add_child(graph, wait, captured_blends(1));
    CHECK(cudaGraphAddEventRecordNode(&record, graph, &body, 1, new_event()));
    cudaGraphExec_t runnable = instantiate(graph);
    for (int step = 0; step < STEPS; step++) {
        cudaEvent_t ready = new_event(), done = new_event();
        CHECK(cudaGraphExecEventWaitNodeSetEvent(runnable, wait, ready));
        CHECK(cudaGraphExecEventRecordNodeSetEvent(runnable, record, done));
        linger<<<1, 1, 0, side>>>();
        scramble<<<BLOCKS, THREADS, 0, side>>>(array(0), COUNT);
        CHECK(cudaEventRecord(ready, side));
        CHECK(cudaGraphLaunch(runnable, stream));
        CHECK(cudaStreamWaitEvent(side, done));
        scramble<<<BLOCKS, THREADS, 0, side>>>(array(ARRAYS - 1), COUNT);
    }
}

/* The first graph's nodes go on naming the executable's, and a disabled one stays so. */
static void from_graphs() {
    cudaGraph_t graph = captured_blends(1), unlike = new_graph();
    cudaGraphNode_t nodes[ARRAYS];
    size_t count = ARRAYS;
    cudaGraphExecUpdateResultInfo result;
    cudaGraphExec_t runnable = instantiate(graph);
    CHECK(cudaGraphGetNodes(graph, nodes, &count));
    CHECK(cudaGraphNodeSetEnabled(runnable, nodes[2], 0));
    Blend(0, 1).add(unlike, nullptr);
    for (int step = 0; step < STEPS; step++) {
        const Blend changed(7, step);
        cudaGraph_t newer = captured_blends(step + 2);
        CHECK(cudaGraphExecUpdate(runnable, newer, &result));
        CHECK(cudaGraphDestroy(newer));
        REQUIRE(cudaGraphExecUpdate(runnable, unlike, &result) == cudaErrorGraphExecUpdateFailure);
        cudaGetLastError();
        CHECK(cudaGraphExecKernelNodeSetParams(runnable, nodes[5], &changed.parameters));
        CHECK(cudaGraphLaunch(runnable, stream));
    }
}

int main(int argc, char **argv) {
    run_on_arrays(argc, argv,
                  {SCENARIO(kernels), SCENARIO(transfers), SCENARIO(general), SCENARIO(children),
                   SCENARIO(events), SCENARIO(from_graphs)});
}
