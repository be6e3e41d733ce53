#pragma once

#include "shim/gpu/gpu.h"

extern const struct gpu_vendor cuda_vendor;

/* One call to the driver, where `locate` takes three. NULL on failure. */
void *cuda_context_of(void *stream);
