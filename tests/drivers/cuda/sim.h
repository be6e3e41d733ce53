/* What every part of the simulated driver shares. All state is guarded by the one driver lock,
 * which an export holds from entry to exit, except while it waits for a stream. */
#pragma once

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "tests/drivers/cuda/driver_types.h"

enum { MAX_DEVICES = 8, GRANULE = 2 << 20 };

extern const int driver_version;

/* Stores a result, refusing a null destination. */
#define GIVE(out, value) ((out) ? (*(out) = (value), CUDA_SUCCESS) : CUDA_ERROR_INVALID_VALUE)

#define TRY(call)                                                                                  \
    do {                                                                                           \
        CUresult tried = (call);                                                                   \
        if (tried != CUDA_SUCCESS)                                                                 \
            return tried;                                                                          \
    } while (0)

#define REQUIRE(condition, error) TRY((condition) ? CUDA_SUCCESS : CUDA_ERROR_##error)

static inline size_t round_up(size_t size, size_t step) {
    return (size + step - 1) / step * step;
}

static inline size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

static inline unsigned narrow(size_t size) {
    return (unsigned)smaller(size, UINT32_MAX);
}

/* do_NAME is the work behind the export NAME; variants of a call share one. */
#define EXPORT(name, since, per_thread, needs, parameters, ...) CUresult do_##name parameters;
#include "tests/drivers/cuda/exports/all.def"
