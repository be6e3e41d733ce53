#include "shim/gpu/cuda/driver.h"

#include <dlfcn.h>
#include <stdatomic.h>

#include "shim/base/loader.h"

struct cuda_driver cuda;

static void *_Atomic library;

/* No lock, which could cross with the loader's: threads that race store the same values. */
bool cuda_bind(bool load) {
    if (library)
        return true;
    void *handle = loader_find("libcuda.so");
    if (!handle && load && !(handle = dlopen("libcuda.so.1", RTLD_LAZY)))
        dlerror();
    if (!handle)
        return false;
#define CUDA_LOOKUP(name, parameters) cuda.name = loader_symbol(handle, #name);
    CUDA_CALLS(CUDA_LOOKUP)
    library = handle;
    return true;
}

void *cuda_symbol(const char *name) {
    return loader_symbol(library, name);
}

int cuda_attribute(int attribute, int device) {
    int value = 0;
    return cuda.cuDeviceGetAttribute(&value, attribute, device) == 0 ? value : 0;
}
