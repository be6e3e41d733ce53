/* The vendors that this build knows. */
#pragma once

#include "shim/gpu/cuda/vendor.h"
#include "shim/gpu/hip/vendor.h"

static const struct gpu_vendor *const gpu_vendors[VENDOR_COUNT] = {
    [VENDOR_NVIDIA] = &cuda_vendor,
    [VENDOR_AMD] = &hip_vendor,
};
