/* The CUDA C form of turns.py, which describes the exchange with the runner. */
#pragma once

#include "clock.cuh"

#include <string>
#include <vector>

inline std::string next_order(const char *state) {
    char order[16];
    puts(state);
    fflush(stdout);
    return fgets(order, sizeof order, stdin) ? order : "";
}

inline void wait_for_turn(const char *state = "ready") {
    if (next_order(state).empty())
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

inline uint32_t read_step_value() {
    uint32_t value;
    finish_kernels();
    CHECK(cudaMemcpyFromSymbol(&value, step_value, sizeof value));
    return value;
}

template <typename Step> void time_steps(size_t footprint, Step queue_step) {
    std::vector<uint32_t> values;
    auto step = [&] {
        queue_step();
        values.push_back(read_step_value());
    };
    finish_kernels();
    wait_for_turn("set");
    int warm_up = step_count("WARM_UP_STEPS", 4), timed = step_count("TIMED_STEPS", 3);
    double total_ms = 0;
    printf("times");
    for (int i = 0; i < warm_up + timed; i++) {
        double ms = seconds_of(1, step) * 1e3;
        printf(" %.2f", ms);
        total_ms += i < warm_up ? 0 : ms;
    }

    size_t available, total;
    CHECK(cudaMemGetInfo(&available, &total));
    printf("\nms %f\nrepeats 1\n", total_ms / timed);
    printf("footprint %zu\nin_use %zu\nvalues", footprint, total - available);
    for (uint32_t value : values)
        printf(" %u", value);
    putchar('\n');
    for (std::string order; (order = next_order("idle")) == "step\n" || order == "copy\n";) {
        if (order == "step\n")
            queue_step();
        read_step_value();
    }
}
