#include "shim/compat/products.h"

#include "shim/base/loader.h"
#include "shim/base/scope.h"
#include "shim/compat/hooks.h"

enum { STATUS_NOT_INITIALIZED = 1 };

// clang-format off
#define WITH_64(ROW, name, a, b, c) ROW(name, a, b, c, c, c) ROW(name##_64, a, b, c, c, c)

/* The places of A, B, C, D and the workspace among the arguments. */
#define PRODUCTS(ROW)                                                                              \
    WITH_64(ROW, cublasSgemv_v2, 5, 7, 10) WITH_64(ROW, cublasDgemv_v2, 5, 7, 10)                  \
    WITH_64(ROW, cublasSgemm_v2, 7, 9, 12) WITH_64(ROW, cublasDgemm_v2, 7, 9, 12)                  \
    WITH_64(ROW, cublasHgemm, 7, 9, 12)                                                            \
    WITH_64(ROW, cublasSgemmEx, 7, 10, 14) WITH_64(ROW, cublasGemmEx, 7, 10, 14)                   \
    WITH_64(ROW, cublasSgemmStridedBatched, 7, 10, 14)                                             \
    WITH_64(ROW, cublasDgemmStridedBatched, 7, 10, 14)                                             \
    WITH_64(ROW, cublasHgemmStridedBatched, 7, 10, 14)                                             \
    WITH_64(ROW, cublasGemmStridedBatchedEx, 7, 11, 16)                                            \
    ROW(cublasLtMatmul, 3, 5, 8, 10, 13)

/* Each argument takes one register or one stack word, and no call has more than these. */
typedef uintptr_t word;
#define PARAMETERS                                                                                 \
    (word w0, word w1, word w2, word w3, word w4, word w5, word w6, word w7, word w8, word w9,     \
     word w10, word w11, word w12, word w13, word w14, word w15, word w16, word w17, word w18,     \
     word w19, word w20, word w21, word w22)
#define ARGUMENTS                                                                                  \
    (w0, w1, w2, w3, w4, w5, w6, w7, w8, w9, w10, w11, w12, w13, w14, w15, w16, w17, w18, w19,     \
     w20, w21, w22)
// clang-format on

/* Of the innermost call. 0 stands for none. */
static THREAD_LOCAL struct inputs { word a, b; } inputs;

bool products_is_input(uintptr_t pointer) {
    return pointer && (pointer == inputs.a || pointer == inputs.b);
}

static word unless_written(word operand, word c, word d, word workspace) {
    return operand == c || operand == d || operand == workspace ? 0 : operand;
}

/* A few stores cost less than asking whether the pager needs them. */
#define DEFINE_HOOK(name, a, b, c, d, workspace)                                                   \
    OPTIONAL_HOOK(int, name, #name, PARAMETERS) {                                                  \
        __auto_type real = OPTIONAL_REAL(name);                                                    \
        if (!real)                                                                                 \
            return STATUS_NOT_INITIALIZED;                                                         \
        struct inputs outer = inputs;                                                              \
        inputs = (struct inputs){unless_written(w##a, w##c, w##d, w##workspace),                   \
                                 unless_written(w##b, w##c, w##d, w##workspace)};                  \
        int status = real ARGUMENTS;                                                               \
        inputs = outer;                                                                            \
        return status;                                                                             \
    }
PRODUCTS(DEFINE_HOOK)

bool products_hook_named(const char *name, struct optional_hook *hook) {
    if (*name != 'c' || !starts_with(name, "cublas"))
        return false;
#define MATCH(row, ...) MATCH_OPTIONAL_HOOK(row)
    PRODUCTS(MATCH)
    return false;
}
