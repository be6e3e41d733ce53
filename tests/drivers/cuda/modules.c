#include "tests/drivers/cuda/modules.h"

#include <stdio.h>

#include "tests/drivers/cuda/call.h"
#include "tests/drivers/cuda/contexts.h"
#include "tests/drivers/cuda/kernels.h"
#include "tests/drivers/cuda/settings.h"

/* Behind both a CUmodule and a CUlibrary. The PTX only says which built-in kernels it has. */
struct image {
    char *text;
    void *scratch;
    CUcontext context;
    CUfunction functions;
};

static CUresult load(enum handle_kind kind, void *out, const char *text, CUcontext context) {
    REQUIRE(out && text, INVALID_VALUE);
    REQUIRE(strstr(text, ".version"), INVALID_IMAGE);
    struct image *image = handle_new(kind, sizeof *image, context);
    size_t size = strlen(text) + 1;
    image->text = memcpy(driver_calloc(size), text, size);
    image->scratch = driver_scratch();
    image->context = context;
    *(void **)out = image;
    return CUDA_SUCCESS;
}

static CUresult unload(enum handle_kind kind, void *handle) {
    struct image *image = handle;
    REQUIRE(handle_is(kind, image), INVALID_HANDLE);
    for (CUfunction function = image->functions; function; function = function->next)
        handle_drop(function);
    free(image->text);
    free(image->scratch);
    handle_drop(image);
    return CUDA_SUCCESS;
}

static CUfunction function_of(struct image *image, const struct kernel *kernel, CUcontext context) {
    unsigned long long context_id = context ? context->id : 0;
    CUfunction function = image->functions;
    while (function && (function->kernel != kernel || function->context_id != context_id))
        function = function->next;
    if (!function) {
        function = handle_new(context ? HANDLE_FUNCTION : HANDLE_KERNEL, sizeof *function, NULL);
        *function = (struct CUfunc_st){kernel, context, context_id, image, image->functions};
        image->functions = function;
    }
    return function;
}

static CUresult find(enum handle_kind kind, void *out, void *handle, const char *name) {
    struct image *image = handle;
    REQUIRE(handle_is(kind, image), INVALID_HANDLE);
    REQUIRE(out && name, INVALID_VALUE);
    char entry[64];
    snprintf(entry, sizeof entry, ".entry %s(", name);
    const struct kernel *kernel = kernel_named(name);
    REQUIRE(kernel && strstr(image->text, entry), NOT_FOUND);
    *(void **)out = function_of(image, kernel, image->context);
    return CUDA_SUCCESS;
}

CUresult do_cuModuleLoadData(CUmodule *module, const void *image) {
    return load(HANDLE_MODULE, module, image, context_current());
}

CUresult library_load(CUlibrary *library, const void *text) {
    return load(HANDLE_LIBRARY, library, text, NULL);
}

CUresult do_cuModuleUnload(CUmodule module) {
    return unload(HANDLE_MODULE, module);
}

CUresult do_cuLibraryUnload(CUlibrary library) {
    return unload(HANDLE_LIBRARY, library);
}

CUresult do_cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    return find(HANDLE_MODULE, function, module, name);
}

CUresult do_cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name) {
    return find(HANDLE_LIBRARY, kernel, library, name);
}

CUfunction function_in_context(CUfunction function, CUcontext context) {
    return function->context ? function : function_of(function->image, function->kernel, context);
}

CUresult do_cuKernelGetFunction(CUfunction *function, CUkernel kernel) {
    REQUIRE(handle_is(HANDLE_KERNEL, kernel), INVALID_HANDLE);
    return GIVE(function, function_in_context((CUfunction)kernel, context_current()));
}

bool function_is_live(CUfunction function) {
    return handle_is(HANDLE_FUNCTION, function) || handle_is(HANDLE_KERNEL, function);
}

const char *function_name(CUfunction function) {
    return *settings.log && function_is_live(function) ? function->kernel->name : "unknown";
}

CUresult parameter_info(enum handle_kind kind, void *handle, size_t index, size_t *offset,
                        size_t *size) {
    REQUIRE(handle_is(kind, handle), INVALID_HANDLE);
    const struct kernel *kernel = ((CUfunction)handle)->kernel;
    REQUIRE(index < kernel_parameter_count(kernel), INVALID_VALUE);
    if (size)
        *size = kernel->sizes[index];
    return GIVE(offset, kernel_offset(kernel, index));
}

void modules_close(CUcontext context) {
    for (void *module; (module = handle_owned_by(HANDLE_MODULE, context));)
        unload(HANDLE_MODULE, module);
}
