/* What the cases about paging inside graphs share. */
#pragma once

#include "common.cuh"

constexpr size_t COUNT = 32 * WORDS_PER_MIB, BYTES = 32 * MIB;
constexpr int ARRAYS = 12, STEPS = 4;

inline uint32_t *arrays[ARRAYS];
inline cudaStream_t stream;

inline uint32_t *array(int index) {
    return arrays[index % ARRAYS];
}

inline void begin_capture() {
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
}

/* Every array takes in the one that is `distance` further on, so any change of order shows. */
inline void blend_all(int distance) {
    for (int i = 0; i < ARRAYS; i++)
        blend<<<BLOCKS, THREADS, 0, stream>>>(array(i), array(i + distance), COUNT);
}

inline cudaGraph_t captured_blends(int distance) {
    cudaGraph_t graph;
    begin_capture();
    blend_all(distance);
    CHECK(cudaStreamEndCapture(stream, &graph));
    return graph;
}

inline cudaGraph_t new_graph() {
    cudaGraph_t graph;
    CHECK(cudaGraphCreate(&graph, 0));
    return graph;
}

inline cudaEvent_t new_event() {
    cudaEvent_t event;
    CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    return event;
}

/* `after` may be null. */
inline cudaGraphNode_t add_node(cudaGraph_t graph, cudaGraphNode_t after,
                                cudaGraphNodeParams *parameters) {
    cudaGraphNode_t node;
#if CUDART_VERSION >= 13000
    CHECK(cudaGraphAddNode(&node, graph, &after, nullptr, after != nullptr, parameters));
#else
    CHECK(cudaGraphAddNode(&node, graph, &after, after != nullptr, parameters));
#endif
    return node;
}

inline cudaGraphNode_t add_child(cudaGraph_t graph, cudaGraphNode_t after, cudaGraph_t child) {
    cudaGraphNode_t node;
    CHECK(cudaGraphAddChildGraphNode(&node, graph, &after, after != nullptr, child));
    CHECK(cudaGraphDestroy(child));
    return node;
}

/* A kernel node's parameters, with the arguments that they point to. */
struct Blend {
    Blend(int into, int from) : into(array(into)), from(array(from)) {
    }

    cudaGraphNode_t add(cudaGraph_t graph, cudaGraphNode_t after) const {
        cudaGraphNode_t node;
        CHECK(cudaGraphAddKernelNode(&node, graph, &after, after != nullptr, &parameters));
        return node;
    }

    uint32_t *into, *from;
    size_t count = COUNT;
    void *arguments[3] = {&into, &from, &count};
    cudaKernelNodeParams parameters = {
        reinterpret_cast<void *>(blend), BLOCKS, THREADS, 0, arguments, nullptr};
};

inline cudaGraphExec_t instantiate(cudaGraph_t graph) {
    cudaGraphExec_t runnable;
    CHECK(cudaGraphInstantiateWithFlags(&runnable, graph, 0));
    return runnable;
}

inline void run_steps(cudaGraphExec_t runnable) {
    for (int step = 0; step < STEPS; step++)
        CHECK(cudaGraphLaunch(runnable, stream));
}

inline void run_on_arrays(int argc, char **argv, std::initializer_list<Scenario> scenarios) {
    stream = new_stream();
    for (int i = 0; i < ARRAYS; i++)
        arrays[i] = device_words(COUNT, i);
    run_scenario(argc, argv, scenarios);
    Digest digest;
    for (uint32_t *words : arrays)
        digest.add_device(words, BYTES);
    digest.print();
    print_footprint(ARRAYS * BYTES);
}
