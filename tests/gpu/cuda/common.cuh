/* What every CUDA case shares: checks, test data and the lines that the runner reads. */
#pragma once

#include <cinttypes>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cuda_runtime.h>
#include <initializer_list>

constexpr size_t MIB = size_t{1} << 20;
constexpr size_t WORDS_PER_MIB = MIB / sizeof(uint32_t);
constexpr unsigned BLOCKS = 1024, THREADS = 256;

inline void stop_unless(bool good, const char *what, int status, const char *file, int line) {
    if (good)
        return;
    fprintf(stderr, "%s:%d: failed: %s (status %d)\n", file, line, what, status);
    fflush(stdout);
    _Exit(1);
}

inline void stop_on_error(int status, const char *what, const char *file, int line) {
    /* The runner looks for these words. The runtime and the driver share the number. */
    if (status == 2)
        fputs("out of memory\n", stderr);
    stop_unless(status == 0, what, status, file, line);
}

#define REQUIRE(condition) stop_unless(condition, #condition, 0, __FILE__, __LINE__)
/* For the runtime, the driver and their libraries alike: 0 is success in each. */
#define CHECK(call) stop_on_error(static_cast<int>(call), #call, __FILE__, __LINE__)

#define EACH_INDEX(i, count)                                                                       \
    for (size_t i = blockIdx.x * size_t{blockDim.x} + threadIdx.x; i < (count);                    \
         i += size_t{gridDim.x} * blockDim.x)

/* One-to-one, so that a lost or repeated step shows in the result. */
__host__ __device__ inline uint32_t scrambled(uint32_t word) {
    word = word * 2654435761U + 1;
    return word ^ (word >> 15);
}

__host__ __device__ inline uint32_t test_word(size_t index, uint32_t seed) {
    return scrambled(static_cast<uint32_t>(index) + scrambled(seed));
}

__global__ void fill(uint32_t *words, size_t count, uint32_t seed) {
    EACH_INDEX(i, count) {
        words[i] = test_word(i, seed);
    }
}

__global__ void scramble(uint32_t *words, size_t count) {
    EACH_INDEX(i, count) {
        words[i] = scrambled(words[i]);
    }
}

__global__ void blend(uint32_t *into, const uint32_t *from, size_t count) {
    EACH_INDEX(i, count) {
        into[i] = scrambled(into[i]) + from[i];
    }
}

/* Holds its stream up, so that whatever fails to wait for the work behind it comes too early. */
__global__ void linger() {
    for (long long start = clock64(); clock64() - start < 50000000;) {
    }
}

/* Memory that the CPU touches again after only a few launches settles on the host. */
constexpr int LONG_TURN_LAUNCHES = 20;

inline void finish_kernels() {
    CHECK(cudaGetLastError());
    CHECK(cudaDeviceSynchronize());
}

inline cudaStream_t new_stream() {
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

inline cudaGraphExec_t end_capture(cudaStream_t stream) {
    cudaGraph_t graph;
    CHECK(cudaStreamEndCapture(stream, &graph));
    cudaGraphExec_t runnable;
    CHECK(cudaGraphInstantiateWithFlags(&runnable, graph, 0));
    CHECK(cudaGraphDestroy(graph));
    return runnable;
}

/* Two runs whose kernels both did nothing would agree, so one result is held against the CPU's.
 * The runner fails a program that prints this. */
inline void check_a_kernel() {
    uint32_t *word, result = 0;
    CHECK(cudaMalloc(&word, sizeof *word));
    fill<<<1, 1>>>(word, 1, 1);
    finish_kernels();
    CHECK(cudaMemcpy(&result, word, sizeof result, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(word));
    if (result != test_word(0, 1))
        printf("wrong result: a kernel wrote %08x, not %08x\n", result, test_word(0, 1));
    fflush(stdout);
}

inline void check_first_kernel() {
#ifdef __HIP__
    [[maybe_unused]] static bool once = (check_a_kernel(), true);
#endif
}

inline uint32_t *device_words(size_t count, uint32_t seed) {
    uint32_t *words;
    check_first_kernel();
    CHECK(cudaMalloc(&words, count * sizeof *words));
    fill<<<BLOCKS, THREADS>>>(words, count, seed);
    finish_kernels();
    return words;
}

inline uint32_t *heap_words(size_t count, uint32_t seed) {
    auto *words = static_cast<uint32_t *>(malloc(count * sizeof(uint32_t)));
    REQUIRE(words != nullptr);
    for (size_t i = 0; i < count; i++)
        words[i] = test_word(i, seed);
    return words;
}

class Digest {
  public:
    void add_host(const void *data, size_t bytes) {
        REQUIRE(bytes % sizeof(uint64_t) == 0);
        for (size_t at = 0; at < bytes; at += sizeof(uint64_t)) {
            uint64_t word;
            memcpy(&word, static_cast<const char *>(data) + at, sizeof word);
            state = (state ^ word) * 0x9e3779b97f4a7c15U;
            state ^= state >> 29;
        }
    }

    void add_device(const void *data, size_t bytes) {
        /* Not on the heap, which is itself under test. */
        static char piece[8 * MIB];
        check_first_kernel();
        finish_kernels();
        for (size_t at = 0; at < bytes; at += sizeof piece) {
            size_t length = bytes - at < sizeof piece ? bytes - at : sizeof piece;
            CHECK(cudaMemcpy(piece, static_cast<const char *>(data) + at, length,
                             cudaMemcpyDeviceToHost));
            add_host(piece, length);
        }
    }

    void print() const {
        printf("digest %016" PRIx64 "\n", state);
    }

  private:
    uint64_t state = 1;
};

inline void print_footprint(size_t bytes) {
    printf("footprint %zu\n", bytes);
}

struct Scenario {
    const char *name;
    void (*run)();
};
#define SCENARIO(function) (Scenario{#function, function})

/* Runs the one that the first argument names. */
inline void run_scenario(int argc, char **argv, std::initializer_list<Scenario> scenarios) {
    for (const Scenario &scenario : scenarios)
        if (argc > 1 && !strcmp(argv[1], scenario.name))
            return scenario.run();
    fprintf(stderr, "%s: no such scenario\n", argv[0]);
    exit(2);
}
