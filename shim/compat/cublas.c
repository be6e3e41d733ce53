#include "shim/compat/cublas.h"

#include <string.h>

#include "shim/base/exports.h"
#include "shim/base/loader.h"
#include "shim/base/log.h"
#include "shim/compat/hooks.h"
#include "shim/compat/sighting.h"

enum { STATUS_NOT_INITIALIZED = 1, LAYOUT_BATCH_MODE = 8, BATCH_MODE_STRIDED = 0 };

#define WITH_64(ROW, name) ROW(name) ROW(name##_64)
#define OF_TYPE(ROW, type)                                                                         \
    WITH_64(ROW, cublas##type##gemmBatched)                                                        \
    WITH_64(ROW, cublas##type##gemvBatched)                                                        \
    WITH_64(ROW, cublas##type##trsmBatched)

#define SOLVERS_OF_TYPE(ROW, type)                                                                 \
    ROW(cublas##type##gelsBatched)                                                                 \
    ROW(cublas##type##geqrfBatched)                                                                \
    ROW(cublas##type##getrfBatched)                                                                \
    ROW(cublas##type##getriBatched)                                                                \
    ROW(cublas##type##getrsBatched)                                                                \
    ROW(cublas##type##matinvBatched)

// clang-format off
#define POINTER_ARRAY_CALLS(ROW)                                                                   \
    OF_TYPE(ROW, S) OF_TYPE(ROW, D) OF_TYPE(ROW, C) OF_TYPE(ROW, Z)                                \
    SOLVERS_OF_TYPE(ROW, S) SOLVERS_OF_TYPE(ROW, D) SOLVERS_OF_TYPE(ROW, C) SOLVERS_OF_TYPE(ROW, Z) \
    WITH_64(ROW, cublasHgemmBatched) WITH_64(ROW, cublasCgemm3mBatched)                            \
    WITH_64(ROW, cublasHSHgemvBatched) WITH_64(ROW, cublasHSSgemvBatched)                          \
    WITH_64(ROW, cublasTSTgemvBatched) WITH_64(ROW, cublasTSSgemvBatched)                          \
    WITH_64(ROW, cublasSgemmGroupedBatched) WITH_64(ROW, cublasDgemmGroupedBatched)                \
    WITH_64(ROW, cublasGemmBatchedEx) WITH_64(ROW, cublasGemmGroupedBatchedEx)

/* Each argument takes one register or one stack word, and no call has more than these. */
typedef uintptr_t word;
#define PARAMETERS                                                                                 \
    (word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k,       \
     word l, word m, word n, word o, word p, word q, word r, word s, word t)
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t
// clang-format on

/* Every product with such a layout takes arrays of pointers. */
#define GROUPED_LAYOUT_CALLS(ROW)                                                                  \
    ROW(cublasLtGroupedMatrixLayoutCreate) ROW(cublasLtGroupedMatrixLayoutInit_internal)

atomic_bool cublas_may_hide_pointers;
THREAD_LOCAL bool cublas_is_in_call;

void cublas_distrust(const char *why) {
    if (!atomic_exchange(&cublas_may_hide_pointers, true))
        log_debug("cuBLAS's kernels are unknown from now on: %s", why);
}

__attribute__((noinline)) static int call_in_doubt(struct binding *binding, const char *name,
                                                   const void *caller, const word *w) {
    int(*real) PARAMETERS = binding_find(binding, name, caller);
    if (!real)
        return STATUS_NOT_INITIALIZED;
    bool is_nested = cublas_is_in_call;
    cublas_is_in_call = true;
    int status = real(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11],
                      w[12], w[13], w[14], w[15], w[16], w[17], w[18], w[19]);
    cublas_is_in_call = is_nested;
    return status;
}

/* A layout is made long before its product, and perhaps on another thread. */
static void note_pointer_array_layout(void) {
    if (!cublas_is_in_call)
        cublas_distrust("a cuBLASLt layout has an array of pointers");
}

#define DEFINE_HOOK(name, before)                                                                  \
    OPTIONAL_HOOK(int, name, #name, PARAMETERS) {                                                  \
        before;                                                                                    \
        return call_in_doubt(&binding_##name, symbol_##name, __builtin_return_address(0),          \
                             (const word[]){ARGUMENTS});                                           \
    }
#define DEFINE_CALL(name) DEFINE_HOOK(name, (void)0)
#define DEFINE_LAYOUT_CALL(name) DEFINE_HOOK(name, note_pointer_array_layout())
POINTER_ARRAY_CALLS(DEFINE_CALL)
GROUPED_LAYOUT_CALLS(DEFINE_LAYOUT_CALL)

OPTIONAL_HOOK(int, cublasLtMatrixLayoutSetAttribute, "cublasLtMatrixLayoutSetAttribute",
              (void *layout, int attribute, const void *value, size_t size)) {
    __auto_type real = OPTIONAL_REAL(cublasLtMatrixLayoutSetAttribute);
    int status = real ? real(layout, attribute, value, size) : STATUS_NOT_INITIALIZED;
    uint32_t mode = BATCH_MODE_STRIDED;
    if (status == 0 && attribute == LAYOUT_BATCH_MODE)
        memcpy(&mode, value, size < sizeof mode ? size : sizeof mode);
    if (mode != BATCH_MODE_STRIDED)
        note_pointer_array_layout();
    return status;
}

bool cublas_hook_named(const char *name, struct optional_hook *hook) {
    if (*name != 'c' || !starts_with(name, "cublas"))
        return false;
    POINTER_ARRAY_CALLS(MATCH_OPTIONAL_HOOK)
    GROUPED_LAYOUT_CALLS(MATCH_OPTIONAL_HOOK)
    MATCH_OPTIONAL_HOOK(cublasLtMatrixLayoutSetAttribute)
    return false;
}

static void check_order(const struct link_map *map, void *has_passed_shim) {
    *(bool *)has_passed_shim |= map->l_ld == _DYNAMIC;
    if (!*(bool *)has_passed_shim &&
        (exports_function(map, symbol_cublasGemmBatchedEx) ||
         exports_function(map, symbol_cublasLtMatrixLayoutSetAttribute)))
        cublas_distrust("a library ahead of mmshim has its calls");
}

/* Solvers are left out: they set up arrays of pointers for themselves. */
static const char listed[] =
    "nvjet_* sm*_xmma_gemm_* sm*_xmma_syrk_* ampere_*gemm* turing_*gemm* volta_*gemm* "
    "cublasLt::splitKreduce_kernel splitKreduce_kernel cublasLt::epilogue::* xmma*::gemm::*kernel "
    "gemmSN_* gemmk1_kernel gemv2[NT]_kernel* gemvNSP_kernel internal::gemvx::kernel ?gemm_largek* "
    "magma_?gemmEx_kernel dot_kernel reduce_1Block_kernel asum_kernel nrm2_*kernel iam??_kernel "
    "axpy_kernel_* scal_*kernel* copy_kernel swap_kernel rot_kernel_* ger_kernel geam_kernel "
    "transpose_readWrite_alignment_*";

static bool is_listed(const struct sighting *kernel) {
    bool is_cutlass_product = matches_any(kernel->function, "cutlass*::Kernel cutlass*::Kernel2") &&
                              matches_any(kernel->name, "*[0-9]cutlass_[0-9]*gemm*");
    return (is_cutlass_product || matches_any(kernel->function, listed)) &&
           !matches_any(kernel->name, "*TensorBatched* *Array* *_ptr* *[Gg]rouped*");
}

enum kernel_kind cublas_kernel_kind(const struct sighting *kernel) {
    static atomic_bool is_order_checked;
    if (!matches_any(kernel->launcher, "libcublas.so libcublasLt.so libcublas-* libcublasLt-*"))
        return KERNEL_UNKNOWN;
    if (!is_order_checked)
        exports_each(check_order, &(bool){false});
    is_order_checked = true;
    return is_listed(kernel) ? KERNEL_LISTED_CUBLAS : KERNEL_UNLISTED;
}
