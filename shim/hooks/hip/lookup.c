/* The runtime's own ways of finding its functions by name. */
#include "shim/hooks/hip/hooks.h"

static int substitute(int status, void **function) {
    if (status == GPU_OK && function)
        *function = hook_substitute(VENDOR_AMD, *function);
    return status;
}

TWIN_HOOKS(hipGetProcAddress,
           (const char *name, void **function, int version, uint64_t flags, int *found),
           (name, function, version, flags, found),
           substitute(real(name, function, version, flags, found), function))

TWIN_HOOKS(hipGetDriverEntryPoint, (const char *name, void **function, uint64_t flags, int *found),
           (name, function, flags, found), substitute(real(name, function, flags, found), function))
