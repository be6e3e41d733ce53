/* A kernel as it is first seen, and the lists that it is held against. docs/kernels.md has the
 * rules.
 */
#pragma once

#include "shim/base/stack.h"

enum { SIGHTING_MAX_FUNCTION = 256 };

struct sighting {
    const char *name; /* as the driver has it */
    /* `at::native::reduce_kernel`: without templates, parameters and anonymous namespaces. A name
     * that is not C++'s stays as it is. Empty if it cannot be read. */
    char function[SIGHTING_MAX_FUNCTION];
    bool is_mangled;
    const char *launcher; /* the path of the innermost library that is no runtime, or "" */
    struct stack stack;
};

/* Reads this thread's stack. */
void sighting_take(struct sighting *kernel, const char *name);

/* Each list is of globs, with spaces between them. */
bool matches_any(const char *text, const char *globs);
bool sighting_stack_has(const struct sighting *kernel, const char *globs);

/* Whether it is one of CUB's or Thrust's. Only its launcher knows what its functors do. */
bool sighting_is_cub(const struct sighting *kernel);

enum kernel_kind {
    KERNEL_UNKNOWN,
    KERNEL_KNOWN,
    /* A closed library's. A listed one is known unless its call may have put pointers in device
     * memory, which any unlisted one may do. */
    KERNEL_UNLISTED,
    KERNEL_LISTED,
    KERNEL_LISTED_CUBLAS,
};

/* Each gives KERNEL_UNKNOWN for the kernels of others. */
#define KERNEL_LISTS(X)                                                                            \
    X(aten) X(cublas) X(cudnn) X(cupy) X(cusparse) X(flash_attention) X(ggml) X(inductor) X(xla)
#define DECLARE_KERNEL_LIST(library)                                                               \
    enum kernel_kind library##_kernel_kind(const struct sighting *kernel);
KERNEL_LISTS(DECLARE_KERNEL_LIST)
