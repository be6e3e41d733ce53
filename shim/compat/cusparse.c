/* cuSPARSE's products with a dense vector or matrix. Their buffers hold offsets and partial sums.
 */
#include "shim/compat/sighting.h"

static const char listed[] =
    "cusparse::csrmv_v3_* cusparse::coomv_* cusparse::sellmv_* cusparse::spmv_fixup_kernel* "
    "cusparse::csrmm_alg[12]_kernel cusparse::csrmm_v3_kernel cusparse::coomm_alg?_kernel "
    "cusparse::csr_partition_kernel cusparse::partition_kernel cusparse::binary_search_lb_* "
    "cusparse::vector_*_kernel cusparse::matrix_scalar_multiply_kernel";

enum kernel_kind cusparse_kernel_kind(const struct sighting *kernel) {
    if (!matches_any(kernel->launcher, "libcusparse.so libcusparse-*"))
        return KERNEL_UNKNOWN;
    return matches_any(kernel->function, listed) ? KERNEL_LISTED : KERNEL_UNLISTED;
}
