/* Modules, libraries and the handles of their kernels. */
#pragma once

#include "tests/drivers/cuda/handles.h"

/* Behind both a CUfunction and a CUkernel. */
struct CUfunc_st {
    const struct kernel *kernel;
    CUcontext context; /* NULL for a CUkernel, which runs in any */
    unsigned long long context_id;
    struct image *image;
    CUfunction next;
    char *name;
    int extra_shared; /* over the default limit */
};

CUresult library_load(CUlibrary *library, const void *text);
/* Whether it is a live CUfunction or CUkernel. */
bool function_is_live(CUfunction function);
const char *function_name(CUfunction function);
/* The CUfunction that a CUkernel has in a context. */
CUfunction function_in_context(CUfunction function, CUcontext context);
unsigned function_shared_limit(CUfunction function);
CUresult parameter_info(enum handle_kind kind, void *handle, size_t index, size_t *offset,
                        size_t *size);
CUresult name_of(enum handle_kind kind, void *handle, const char **name);
void modules_close(CUcontext context);
