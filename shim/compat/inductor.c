/* The Triton kernels that torch.compile generates. They share their launchers with users' own, or
 * are compiled into any library, so only the name tells: kind, fused operations and a number. A
 * template that makes tensor maps on the device makes them from its own arguments. */
#include "shim/compat/sighting.h"

enum kernel_kind inductor_kernel_kind(const struct sighting *kernel) {
    bool is_known = matches_any(kernel->function, "triton_poi_* triton_red_* triton_per_* "
                                                  "triton_tem_* triton_for_* triton_spl_*") &&
                    matches_any(kernel->function, "triton_???_fused_*[0-9]");
    return is_known ? KERNEL_KNOWN : KERNEL_UNKNOWN;
}
