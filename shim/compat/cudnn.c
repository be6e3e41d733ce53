/* cuDNN's convolutions, attention, batch norms and changes of layout. Left out: qkv_tma_setup and
 * fillPtrArray, which write tensor maps or pointers to the workspace; RNNs; and FFT convolutions.
 */
#include <string.h>

#include "shim/compat/sighting.h"

static const char listed[] =
    "sm*_xmma_fprop_* sm*_xmma_[dw]grad_* sm*_xmma_depthwise_* ampere_*cudnn_* volta_*cudnn_* "
    "turing_*cudnn_* *plicit_convolve* precomputed_convolve_* convolve_common_engine_* "
    "convolveNd_dgrad_* convolve_wgradNd_engine [dw]grad_* cudnn::cnn::* cudnn::detail::dgrad* "
    "cudnn::winograd* cask*::compute*OffsetsKernel* "
    "cudnn_generated_fort_native_sdpa_* cudnn::fusion::compute_dot_do_o* "
    "cudnn::fusion::convert_dq_to_* cudnn::fusion::fmha_* cudnn::fusion::lean_reduction_* "
    "cudnn::bn_* cudnn::batchnorm_*_semiPersist cudnn::pooling_* cudnn::*softmax_* "
    "cudnn::engines_precompiled::* cudnn::*::n[ch][hw][wc]ToN* n[ch][hw][wc]AddPaddingKernel "
    "n*ToFoldedN*Kernel foldedN*Kernel tensorTransformGeneric op_generic_tensor_kernel";

static bool is_cutlass_convolution(const struct sighting *kernel) {
    return matches_any(kernel->function, "cutlass*::Kernel") &&
           matches_any(kernel->name, "*fprop* *[dw]grad* *ImplicitGemmConvolution* *ReduceSplitK*");
}

/* In its other forms it copies tensor maps there. In this one they are the convolution's arguments.
 */
static bool only_clears_workspace(const struct sighting *kernel) {
    return matches_any(kernel->function, "*::init_device_workspace_kernel") &&
           strstr(kernel->name, "20Grid_constant_params");
}

enum kernel_kind cudnn_kernel_kind(const struct sighting *kernel) {
    if (!matches_any(kernel->launcher, "libcudnn.so libcudnn_*"))
        return KERNEL_UNKNOWN;
    bool is_listed = (matches_any(kernel->function, listed) || is_cutlass_convolution(kernel) ||
                      only_clears_workspace(kernel)) &&
                     !strstr(kernel->name, "ragged");
    return is_listed ? KERNEL_LISTED : KERNEL_UNLISTED;
}
