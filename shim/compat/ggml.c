/* ggml, as in llama.cpp. It lays all its tensors out in a few buffers, and frees only buffers. */
#include "shim/compat/ggml.h"

#include "shim/base/loader.h"
#include "shim/compat/hooks.h"
#include "shim/pager/pager.h"
#include "shim/routing/process.h"

enum { STATUS_FAILED = -1 };

/* Every tensor but a view comes by here, with a real buffer and never a multi-buffer. The size has
 * the padding that kernels read. A compute buffer's tensors overlap, so it counts as one. */
OPTIONAL_HOOK(int, ggml_backend_tensor_alloc, "ggml_backend_tensor_alloc",
              (void *buffer, void *tensor, void *address)) {
    static struct binding sizer;
    __auto_type real = OPTIONAL_REAL(ggml_backend_tensor_alloc);
    if (!real)
        return STATUS_FAILED;
    if (pager_is_enabled() && process_routes() && buffer && tensor) {
        size_t (*size_of)(void *, const void *) =
            binding_find(&sizer, "ggml_backend_buffer_get_alloc_size", __builtin_return_address(0));
        size_t size = size_of ? size_of(buffer, tensor) : 0;
        if (size > 0)
            pager_tensor_placed((uintptr_t)address, size);
    }
    return real(buffer, tensor, address);
}

bool ggml_hook_named(const char *name, struct optional_hook *hook) {
    MATCH_OPTIONAL_HOOK(ggml_backend_tensor_alloc)
    return false;
}

/* k_compute_batched_ptrs and get_batch_pointers write pointers for cuBLAS, but follow none. */
static const char listed[] =
    "mul_mat_* mm_ids_helper quantize_* dequantize_block* convert_unary flash_attn_* cpy_* "
    "k_bin_bcast* k_get_rows* k_set_rows* k_repeat_back k_argsort_* k_compute_batched_ptrs "
    "get_batch_pointers norm_f32 *_norm_f32 rms_norm_back_f32 rope_* soft_max_* softcap_f32 "
    "unary_*op_kernel swiglu_oai_kernel xielu_kernel leaky_relu_kernel silu_back_kernel "
    "op_clamp_kernel scale_f32 acc_f32 add_id_kernel arange_f32 argmax_f32 concat_f32_* "
    "topk_moe_cuda reduce_rows_f32 divide_by_count count_equal cumsum_*kernel init_indices "
    "init_offsets diag_kernel diag_mask_inf_f32 tri_kernel fill_kernel solve_tri_f32_fast "
    "pad_f32 pad_reflect_1d_* roll_f32_cuda im2col_*kernel conv2d_*kernel conv_transpose_1d_kernel "
    "pool2d_nchw_kernel upscale_f32* timestep_embedding_f32 ssm_conv_* ssm_scan_* rwkv_wkv* "
    "gated_linear_attn_f32 cross_entropy_loss_* opt_step_*";

/* In releases of 2025 a copy's last parameters are a table of destinations and an index. */
static bool is_indirect_copy(const struct sighting *kernel) {
    return starts_with(kernel->function, "cpy_") && matches_any(kernel->name, "*PS*_i *PPci");
}

enum kernel_kind ggml_kernel_kind(const struct sighting *kernel) {
    bool is_known = matches_any(kernel->launcher, "libggml-cuda.so libggml-cuda-*") &&
                    (matches_any(kernel->function, listed) || sighting_is_cub(kernel));
    return is_known && !is_indirect_copy(kernel) ? KERNEL_KNOWN : KERNEL_UNKNOWN;
}

/* Their first parameter is the weights. */
static const char readers[] =
    "mul_mat_q mul_mat_vec_[qf] mul_mat_f mul_mat_f_ids dequantize_block* "
    "convert_unary k_get_rows k_get_rows_float";

/* In a mangled name the parameters follow the function's name, or else the end of its template
 * arguments and its result, `Ev`. */
static const char *mangled_parameters(const struct sighting *kernel) {
    const char *at = strstr(kernel->name, kernel->function) + strlen(kernel->function);
    if (*at != 'I')
        return at;
    const char *parameters = "";
    while ((at = strstr(at, "Ev")))
        parameters = at += strlen("Ev");
    return parameters;
}

bool ggml_only_reads_first(const struct sighting *kernel) {
    if (!kernel->is_mangled || ggml_kernel_kind(kernel) != KERNEL_KNOWN ||
        !matches_any(kernel->function, readers) || !strstr(kernel->name, kernel->function))
        return false;
    /* A pointer to const. A type that only refers back to an earlier one is not resolved. */
    return starts_with(mangled_parameters(kernel), "PK");
}
