/* PyTorch's own kernels, as of 2.11. Left out, as they read pointers from device memory:
 * detail::chunk_cat_cuda_kernel, detail::split_with_sizes_copy_*, the grouped products, symmetric
 * memory's collectives, and MAGMA's, which are in another library. */
#include <string.h>

#include "shim/base/loader.h"
#include "shim/compat/sighting.h"

#define NATIVE "at::native::"

static const char in_native[] =
    /* Elementwise, reductions, indexing and shapes */
    "elementwise_kernel vectorized_elementwise_kernel unrolled_elementwise_kernel* "
    "index_elementwise_kernel _elementwise_kernel _elemwise_kernel distribution_*_kernel "
    "_scatter_gather_elementwise_kernel _unfold_backward_elementwise_kernel reduce_kernel "
    "vectorized_gather_kernel indexFunc*Index indexSelect*Index write_indices write_fill_value "
    "flag_kernel masked_scatter_size_check roll_cuda_kernel triu_tril_kernel "
    "tri[lu]_indices_kernel "
    "cross_kernel tensor_kernel_scan_* segment_reduce_*_kernel post_sum_div_kernel "
    "_assert_async_cuda_kernel _fft_conjugate_copy_kernel [cp]dist_*kernel_cuda_impl "
    /* Sorting and sampling */
    "*SortKVInPlace [ms]btopk::* gatherKthValue gatherMedian compute_mode sort_postprocess_kernel "
    "fill_index_and_segment_kernel fill_reverse_indices_kernel searchsorted_cuda_kernel "
    "internal::adjacent_difference_kernel internal::scatter_kernel internal::unique_bool_* "
    "sampleMultinomial* renormRowsL1 "
    /* Norms */
    "*layer_norm_* LayerNorm*CUDAKernel RowwiseMomentsCUDAKernel GammaBeta*CUDAKernel* "
    "Compute*CUDAKernel batch_norm_*_kernel weight_norm_*_kernel renorm_kernel "
    /* Layers and losses */
    "cunn_*SoftMax* fused_dropout_kernel* glu_backward_kernel rrelu_with_noise_cuda_kernel "
    "nll_loss* ctc_loss_* MultiMarginLoss_* multilabel_margin_loss_* kernel::gru_cell_* "
    "kernel::lstm_cell_* transform_bias_rescale_qkv_* amp_update_scale_cuda_kernel "
    "tinygemm_m16n8k16_chunk_kernel weight_int8pack_mm_kernel "
    /* Embeddings */
    "embedding_backward_feature_kernel EmbeddingBag_* _embedding_bag_* compute_grad_weight* "
    "compute_num_of_partial_segments krn_partial* sum_and_scatter "
    /* Images */
    "avg_pool[23]d_* max_pool* max_unpooling* fractional_max_pool* *adaptive*average* "
    "*adaptivemax* upsample_* grid_sampler_* reflection_pad* replication_pad_* conv_depthwise* "
    "im2col_kernel col2im_*kernel vol2col_kernel vol2im_kernel "
    /* Sparse and nested tensors */
    "convert_indices_from_* apply::coalesceValuesKernel apply::sparseElementwiseKernel* "
    "add_padding_? remove_padding* jagged_dense_*";

static const char elsewhere[] =
    "elementwise_kernel_with_index softmax_warp_* indexing_backward_kernel* compute_cuda_kernel "
    "randperm_handle_duplicate_keys_kernel at::cuda::kernelPointwiseApply? at::cuda::cub::* "
    "at::cuda::kernelHistogram1D at::cuda::spin_kernel at::cuda::philox::unpack_cudnn "
    "pytorch_flash::flash_[bf]wd_* fmha_cutlass[BF]_*";

/* Some versions have passed these lists in device memory, in other types. */
static bool takes_list_by_value(const char *function, const char *name) {
    return (matches_any(function, "CatArrayBatchedCopy*") &&
            strstr(name, "CatArrInputTensorMetadata")) ||
           (matches_any(function, "multi_tensor_apply_kernel") && strstr(name, "ListMetadata")) ||
           (matches_any(function, "lpnorm_cleanup lpmax_cleanup") &&
            strstr(name, "TensorListAddresses"));
}

static bool is_listed(const struct sighting *kernel) {
    /* The elementwise kernels that it compiles at run time. */
    if (!kernel->is_mangled)
        return matches_any(kernel->function, "*_kernel");
    if (starts_with(kernel->function, NATIVE)) {
        const char *function = kernel->function + strlen(NATIVE);
        return matches_any(function, in_native) || takes_list_by_value(function, kernel->name);
    }
    /* The scaled product with one scale a row. */
    if (matches_any(kernel->function, "cutlass::device_kernel cutlass::Kernel2"))
        return strstr(kernel->name, "_kernel_for_sm") && !strstr(kernel->name, "Group") &&
               !strstr(kernel->name, "PtrArray");
    return matches_any(kernel->function, elsewhere) || sighting_is_cub(kernel);
}

/* An extension can instantiate the same templates with any functor, but launches them itself. */
enum kernel_kind aten_kernel_kind(const struct sighting *kernel) {
    bool is_own = matches_any(kernel->launcher, "libtorch_cuda.so libtorch_cuda_cu.so");
    return is_own && is_listed(kernel) ? KERNEL_KNOWN : KERNEL_UNKNOWN;
}
