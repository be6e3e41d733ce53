/* cuGetProcAddress, and the names of errors. */
#include "tests/drivers/cuda/call.h"
#include "tests/drivers/cuda/driver_api.h"
#include "tests/drivers/cuda/journal.h"
#include "tests/drivers/cuda/settings.h"

enum { FOUND, UNKNOWN_NAME, VERSION_TOO_LOW };
enum { PER_THREAD_SINCE = 7000 };

static const struct variant {
    const char *name;
    void *function;
    int since;
    bool per_thread;
} variants[] = {
#define EXPORT(name, since, per_thread, ...) {#name, name, since, per_thread},
#include "tests/drivers/cuda/exports/all.def"
};

/* The arguments are in a new order, so a hook that takes it for cuMemAlloc_v2 goes wrong. */
static CUresult future_alloc(size_t size, CUdeviceptr *address) {
    journal("cuMemAlloc_future size=%zu", size);
    return cuMemAlloc_v2(address, size);
}

CUresult do_cuGetProcAddress_v2(const char *name, void **function, int version, cuuint64_t flags,
                                CUdriverProcAddressQueryResult *found) {
    REQUIRE(name && function && flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM,
            INVALID_VALUE);
    REQUIRE(version <= driver_version, INVALID_VALUE);
    bool per_thread =
        flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM && version >= PER_THREAD_SINCE;
    const struct variant *best = NULL;
    int outcome = UNKNOWN_NAME;
    for (size_t i = 0; !strchr(name, '_') && i < sizeof variants / sizeof *variants; i++) {
        const struct variant *variant = &variants[i];
        if (variant->since > driver_version || !is_variant_of(variant->name, name))
            continue;
        outcome = VERSION_TOO_LOW;
        if (variant->since <= version && (per_thread || !variant->per_thread) &&
            (!best || variant->since >= best->since))
            best = variant;
    }
    *function = best ? best->function : NULL;
    if (settings.future && version == driver_version && !strcmp(name, "cuMemAlloc"))
        *function = future_alloc;
    if (found)
        *found = best ? FOUND : outcome;
    return best || driver_version >= 12000 ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult do_cuGetErrorName(CUresult error, const char **text) {
#define NAMED(code) [code] = #code
    static const char *const names[] = {
        NAMED(CUDA_SUCCESS),
        NAMED(CUDA_ERROR_INVALID_VALUE),
        NAMED(CUDA_ERROR_OUT_OF_MEMORY),
        NAMED(CUDA_ERROR_NOT_INITIALIZED),
        NAMED(CUDA_ERROR_NO_DEVICE),
        NAMED(CUDA_ERROR_INVALID_CONTEXT),
        NAMED(CUDA_ERROR_INVALID_HANDLE),
        NAMED(CUDA_ERROR_ILLEGAL_ADDRESS),
        NAMED(CUDA_ERROR_NOT_SUPPORTED),
    };
    bool named = (size_t)error < sizeof names / sizeof *names && names[error];
    return GIVE(text, named ? names[error] : "CUDA_ERROR_UNKNOWN");
}
