/* The SIM_* variables; tests/drivers/README.md describes them. */
#pragma once

#include <limits.h>

#include "tests/drivers/cuda/sim.h"

enum platform { DISCRETE, HMM, GRACE_HOPPER, NO_CONCURRENT, NO_MANAGED };
enum lack {
    LACKS_HOST_VMM = 1,
    LACKS_PIN_IN_PLACE = 2,
    LACKS_VMM = 4,
    LACKS_POOLS = 8,
    LACKS_ALIAS = 16,
    LACKS_WIDE_MREMAP = 32,
    LACKS_NUMA = 64,
    LACKS_DECOMPRESSION = 128,
};
enum { MAX_NODES = 8 };

extern struct settings {
    enum platform platforms[MAX_DEVICES];
    unsigned lacks;
    size_t gpus, card_size, host_size, context_size, driver_malloc, lag_microseconds;
    size_t copy_lag_microseconds, elapsed_microseconds;
    size_t nodes, forbidden_nodes;
    int gpu_node;
    size_t fail_first, fail_last, fail_code;
    bool exclusive, fabric, fatal, future, host_free_waits, reuses_contexts;
    char name[64];
    char fail_call[NAME_MAX], fail_from[NAME_MAX], lingering_call[NAME_MAX], log[PATH_MAX];
} settings;

/* Ends the process on a value that it does not understand. */
void settings_read(void);
