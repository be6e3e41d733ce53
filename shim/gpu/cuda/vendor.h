#pragma once

#include "shim/gpu/gpu.h"

extern const struct gpu_vendor cuda_vendor;
