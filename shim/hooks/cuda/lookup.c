/* cuGetProcAddress, through which every cudart finds the driver's functions. */
#include "shim/base/log.h"
#include "shim/hooks/cuda/hooks.h"
#include "shim/report/tally.h"

/* Older variants have 32-bit addresses, and are known to be of no use. */
enum { FIRST_64_BIT_VERSION = 3020 };

static int substitute(int status, const char *name, void **function, int version) {
    if (status != GPU_OK || !name || !function || !*function)
        return status;
    void *hook = hook_substitute(VENDOR_NVIDIA, *function);
    if (hook == *function && version > FIRST_64_BIT_VERSION && hook_has_variant(name)) {
        tally_count(COUNTER_UNKNOWN_VARIANTS, 1);
        log_info("%s of version %d is unknown, and passes through unseen", name, version);
    }
    *function = hook;
    return status;
}

ROUTING_HOOK(cuGetProcAddress, (const char *name, void **function, int version, uint64_t flags),
             (name, function, version, flags),
             substitute(real(name, function, version, flags), name, function, version))

ROUTING_HOOK(cuGetProcAddress_v2,
             (const char *name, void **function, int version, uint64_t flags, int *found),
             (name, function, version, flags, found),
             substitute(real(name, function, version, flags, found), name, function, version))
