/* The last error, which may be a stand-in: see shim/gpu/hip/last_error.h. */
#include "shim/hooks/hip/hooks.h"

HIP_HOOK(hipGetLastError, (void)) {
    return hip_error_consume(REAL(hipGetLastError)());
}

HIP_HOOK(hipPeekAtLastError, (void)) {
    return hip_error_translate(REAL(hipPeekAtLastError)());
}

HIP_HOOK(hipExtGetLastError, (void)) {
    return hip_error_translate(REAL(hipExtGetLastError)());
}
