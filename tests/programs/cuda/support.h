/* A kit for scenario programs, which run on the simulated driver and on a real one alike.
 * A failed check prints its place and cause to stderr and exits with status 1. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/drivers/cuda/driver_api.h"

/* A direct link could slip past the stand-in on a real GPU: use alloc_managed. */
#pragma GCC poison cuMemAllocManaged

#define MIB ((size_t)1 << 20)
#define WORDS(bytes) ((uint64_t)(bytes) / sizeof(uint32_t))
#define ADDRESS(pointer) ((CUdeviceptr)(uintptr_t)(pointer))

#define EXPECT_EQUAL(actual, expected)                                                             \
    expect_equal((long long)(actual), (long long)(expected), #actual, __FILE__, __LINE__)
#define EXPECT(condition) ((condition) ? (void)0 : fail_check(0, 1, #condition, __FILE__, __LINE__))
/* A call that gives the error named by RETRY_ON is made once more. */
#define CHECK(call)                                                                                \
    do {                                                                                           \
        CUresult checked;                                                                          \
        for (int tries = 0; is_to_be_retried(checked = (call), #call, tries);)                     \
            tries++;                                                                               \
        expect_equal(checked, CUDA_SUCCESS, #call, __FILE__, __LINE__);                            \
    } while (0)

/* LAUNCH("fill", stream, &address, &words, &seed) gives cuLaunchKernel's result. */
#define LAUNCH(name, stream, ...) launch(kernel(name), stream, (void *[]){__VA_ARGS__})

enum { GRID = 2000, BLOCK = 256 };

/* The one parameter of "combine": out[i] = scale * left[i] + right[i]. */
struct combine_job {
    uint32_t scale;
    CUdeviceptr out, left, right;
    uint64_t words;
};

/* What "walk" follows. */
struct list_node {
    CUdeviceptr next;
    uint64_t value;
};

extern const char kernels_ptx[];

_Noreturn void fail_check(long long actual, long long expected, const char *what, const char *file,
                          int line);
void expect_equal(long long actual, long long expected, const char *what, const char *file,
                  int line);
bool is_to_be_retried(CUresult status, const char *call, int tries);

/* cuInit, then the device's primary context, retained and made current. */
CUcontext start_gpu(int device);
/* After a reset or a destroy: makes `kernel` load its module afresh. */
void forget_kernels(void);
/* By dlsym on libcuda.so.1; NULL if this driver lacks it. */
void *driver_symbol(const char *name);
CUresult alloc_managed(CUdeviceptr *address, size_t size);
CUdeviceptr device_block(size_t size);
CUstream new_stream(unsigned flags);

/* From a module that is loaded once for each context. */
CUfunction kernel(const char *name);
/* GRID blocks of BLOCK threads: 512,000 in all. */
CUresult launch(CUfunction function, CUstream stream, void **arguments);

/* A pattern is word i = seed + i. These two only queue a kernel. */
void gpu_fill(CUdeviceptr address, size_t size, uint32_t seed, CUstream stream);
void gpu_add(CUdeviceptr address, size_t size, uint32_t amount, CUstream stream);
void host_fill(void *memory, size_t size, uint32_t seed);
bool host_holds(const void *memory, size_t size, uint32_t seed);
/* Waits for the context, then reads the block by copies. */
bool gpu_holds(CUdeviceptr address, size_t size, uint32_t seed);

/* "device", "managed", "host" (pinned or registered) or "unknown", by pointer attributes. */
const char *memory_kind(CUdeviceptr address);
/* Whether the CPU could read this byte, found without touching it. */
bool cpu_can_read(CUdeviceptr address);

/* For a program with several scenarios: runs the one that argv[1] names. Ends with {0}. */
struct scenario {
    const char *name;
    void (*run)(void);
};
#define SCENARIO(function)                                                                         \
    { #function, function }
int run_scenario(const struct scenario *scenarios, int argc, char **argv);
