/* Linked into a copy of the library: prints what shim/compat tells the rest of it. */
#include <stdio.h>
#include <unistd.h>

#include "shim/hooks/cuda/pointers.h"

// NOLINTBEGIN(bugprone-macro-parentheses): these are parts of declarations and calls
#define SPY(name, parameters, arguments, ...)                                                      \
    __typeof__(name) __real_##name, __wrap_##name;                                                 \
    void __wrap_##name parameters {                                                                \
        __real_##name arguments;                                                                   \
        dprintf(STDOUT_FILENO, __VA_ARGS__);                                                       \
    }
// NOLINTEND(bugprone-macro-parentheses)

SPY(pager_tensor_allocated, (uintptr_t at, size_t size), (at, size), "tensor %lx %zx\n", at, size)
SPY(pager_tensor_placed, (uintptr_t at, size_t size), (at, size), "placed %lx %zx\n", at, size)
SPY(pager_tensor_freed, (uintptr_t at), (at), "freed %lx\n", at)
SPY(pager_keep_block, (uintptr_t at), (at), "keep %lx\n", at)
SPY(pager_distrust_tensors, (int device), (device), "distrust %d\n", device)
SPY(add_arguments, (struct operation * operation, void *function, void **parameters, void **extra),
    (operation, function, parameters, extra), "%s%s\n",
    operation->kind == OPERATION_KERNEL ? "" : "node:", operation->unknown_kernel ?: "known")
