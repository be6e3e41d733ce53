/* XLA's kernels, which are named after their instructions. Custom calls are launched by other
 * libraries, or bear their authors' names. */
#include "shim/compat/sighting.h"

static const char generated[] = "fusion fusion_[0-9]* *_fusion *_fusion_[0-9]* gemm_fusion_* "
                                "wrapped_* triton_softmax* sort sort_[0-9]*";

/* These read their peers' addresses from device memory. */
static const char collectives[] = "*all_reduce* *all_gather* *all_to_all* *reduce_scatter* "
                                  "*collective*";

static const char for_autotuning[] =
    "stream_executor::gpu::DelayKernel stream_executor::gpu::RedzoneAllocatorKernelImpl "
    "stream_executor::gpu::RepeatBufferKernelImpl stream_executor::gpu::xla_*_comparison";

static bool is_listed(const struct sighting *kernel) {
    if (kernel->is_mangled)
        return matches_any(kernel->function, for_autotuning) || sighting_is_cub(kernel);
    return matches_any(kernel->function, generated) && !matches_any(kernel->function, collectives);
}

enum kernel_kind xla_kernel_kind(const struct sighting *kernel) {
    bool is_own = matches_any(kernel->launcher, "xla_cuda_plugin.so xla_extension.so");
    return is_own && is_listed(kernel) ? KERNEL_KNOWN : KERNEL_UNKNOWN;
}
