/* What the heap's scenarios share. Each is built as a GPU executable and as a plugin for host.c. */
#pragma once

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/cuda/support.h"

/* Above the default threshold, and no whole number of pages. */
#define LARGE (3 * MIB + 100)

/* Only a routed block passes this on a discrete card. It leaves the pattern `seed`. */
static inline void expect_gpu_reaches(void *block, size_t size, uint32_t seed) {
    EXPECT(block);
    host_fill(block, size, seed - 1);
    gpu_add(ADDRESS(block), size, 1, NULL);
    CHECK(cuCtxSynchronize());
    EXPECT(host_holds(block, size, seed));
}

/* A block that the GPU has used. */
static inline uint32_t *used_block(size_t size, uint32_t seed) {
    uint32_t *block = malloc(size);
    expect_gpu_reaches(block, size, seed);
    return block;
}

static inline void expect_success_of(pid_t child) {
    int status;
    EXPECT(child > 0 && waitpid(child, &status, 0) == child);
    EXPECT_EQUAL(status, 0);
}

static inline void on_another_thread(void *(*work)(void *), void *argument) {
    pthread_t thread;
    EXPECT(pthread_create(&thread, NULL, work, argument) == 0 && pthread_join(thread, NULL) == 0);
}

#define MAIN(...)                                                                                  \
    __attribute__((visibility("default"))) int main(int argc, char **argv) {                       \
        static const struct scenario scenarios[] = {__VA_ARGS__, {0}};                             \
        return run_scenario(scenarios, argc, argv);                                                \
    }
