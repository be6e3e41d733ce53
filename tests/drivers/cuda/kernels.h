/* The built-in kernels. tests/programs/cuda/kernels.ptx has the same ones for a real GPU. */
#pragma once

#include "tests/drivers/cuda/work.h"

struct kernel {
    const char *name;
    void (*run)(const struct work *work);
    unsigned char sizes[MAX_PARAMETERS + 1]; /* of each parameter; ends with 0 */
    bool follows_pointers;                   /* that it reads from memory */
};

const struct kernel *kernel_named(const char *name);
size_t kernel_parameter_count(const struct kernel *kernel);
/* With the count as `index`, the size of all the parameters. */
size_t kernel_offset(const struct kernel *kernel, size_t index);
