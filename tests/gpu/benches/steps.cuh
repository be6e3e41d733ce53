/* The CUDA C form of steps.py, which describes the exchange with the runner. */
#pragma once

#include "clock.cuh"

#include <vector>

inline bool told_to_go_on(const char *state) {
    char answer[16];
    puts(state);
    fflush(stdout);
    return fgets(answer, sizeof answer, stdin) != nullptr;
}

inline void wait_for_turn() {
    if (!told_to_go_on("ready"))
        exit(1);
}

inline int step_count(const char *variable, int usual) {
    return getenv(variable) ? atoi(getenv(variable)) : usual;
}

__device__ uint32_t step_value;

/* Every thread of a warp must call this. */
__device__ inline void add_to_step_value(uint32_t part) {
    for (int distance = 16; distance > 0; distance /= 2)
        part += __shfl_down_sync(~0U, part, distance);
    if (threadIdx.x % 32 == 0)
        atomicAdd(&step_value, part);
}

__global__ void nothing() {
}

template <typename Step> void time_steps(size_t footprint, Step queue_step) {
    std::vector<uint32_t> values;
    auto step = [&] {
        queue_step();
        finish_kernels();
        uint32_t value;
        CHECK(cudaMemcpyFromSymbol(&value, step_value, sizeof value));
        values.push_back(value);
    };
    seconds_of(step_count("WARM_UP_STEPS", 4), step);
    double seconds = seconds_of(step_count("TIMED_STEPS", 3), step);

    size_t available, total;
    CHECK(cudaMemGetInfo(&available, &total));
    printf("ms %f\nfootprint %zu\nin_use %zu\nvalues", seconds * 1e3, footprint, total - available);
    for (uint32_t value : values)
        printf(" %u", value);
    putchar('\n');
    if (!told_to_go_on("timed"))
        return;
    nothing<<<1, 1>>>();
    finish_kernels();
    while (told_to_go_on("idle"))
        step();
}
