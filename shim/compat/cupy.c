/* CuPy's own elementwise and reduction kernels, and its CUB and Thrust. */
#include <string.h>

#include "shim/compat/sighting.h"

static bool is_generated(const struct sighting *kernel) {
    /* A RawKernel passes none of these modules. Concatenation reads a table of pointers. */
    return matches_any(kernel->launcher, "driver.*") &&
           sighting_stack_has(kernel, "_kernel.* _reduction.* _cub_reduction.*") &&
           matches_any(kernel->function, "cupy_* cupyx_scipy_*") &&
           !matches_any(kernel->function, "cupy_concatenate*");
}

enum kernel_kind cupy_kernel_kind(const struct sighting *kernel) {
    bool is_known = (strstr(kernel->launcher, "cupy_backends/") && is_generated(kernel)) ||
                    (strstr(kernel->launcher, "cupy/cuda/") && sighting_is_cub(kernel));
    return is_known ? KERNEL_KNOWN : KERNEL_UNKNOWN;
}
