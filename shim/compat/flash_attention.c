/* The flash-attn package, version 2. Its block tables hold indices, not pointers. */
#include "shim/compat/sighting.h"

enum kernel_kind flash_attention_kernel_kind(const struct sighting *kernel) {
    bool is_known = matches_any(kernel->launcher, "flash_attn_2_cuda.* _vllm_fa2_C.*") &&
                    matches_any(kernel->function, "flash_[bf]wd_* flash::flash_[bf]wd_*");
    return is_known ? KERNEL_KNOWN : KERNEL_UNKNOWN;
}
