/* What the HIP hooks share. */
#pragma once

#include "shim/faults/fault.h"
#include "shim/gpu/hip/last_error.h"
#include "shim/gpu/hip/runtime.h"
#include "shim/gpu/hip/vendor.h"
#include "shim/hooks/hook.h"
#include "shim/hooks/submit.h"
#include "shim/routing/device.h"
#include "shim/routing/process.h"

#define HIP_HOOK(name, parameters) HOOK(VENDOR_AMD, int, name, parameters)

/* False when the call is to pass straight on, as the runtime's calls to its own exports do. */
bool hip_routes(const void *caller);

/* device_allocate, leaving the last error as one call with that result would. */
int hip_allocate(struct device_request *request, void **pointer);

size_t hip_array_size(const struct hip_channels *channels, struct hip_extent extent);

/* queries_as_program_sees. HIP 5.2 knows no pin of `reach`'s, and only the program's own. */
void *hip_as_program_sees(const void *pointer);

/* GPU code is about to be registered, and may need one XNACK mode. */
void hip_note_code(const void *fat_binary);

/* Starts a hook: names the runtime's function `real`, and is done unless the shim routes. */
// NOLINTBEGIN(bugprone-macro-parentheses): these are parts of declarations and calls
#define PASS_UNLESS_ROUTING(name, arguments)                                                       \
    __typeof__(hook_##name) *const real = REAL(name);                                              \
    if (!hip_routes(__builtin_return_address(0)))                                                  \
    return real arguments

#define STREAM_VARIANT(name, stream_zero, parameters, arguments, ...)                              \
    HIP_HOOK(name, parameters) {                                                                   \
        PASS_UNLESS_ROUTING(name, arguments);                                                      \
        __attribute__((unused)) void *const default_stream = stream_zero;                          \
        return fault_checked(__VA_ARGS__);                                                         \
    }

/* A hook whose body is one expression, which may use `real` and `default_stream`. */
#define ROUTING_HOOK(name, ...) STREAM_VARIANT(name, GPU_LEGACY_STREAM, __VA_ARGS__)

/* The same for a call and its per-thread twin. */
#define TWIN_HOOKS(name, ...)                                                                      \
    ROUTING_HOOK(name, __VA_ARGS__)                                                                \
    STREAM_VARIANT(name##_spt, GPU_PER_THREAD_STREAM, __VA_ARGS__)
// NOLINTEND(bugprone-macro-parentheses)
