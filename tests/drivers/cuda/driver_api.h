/* Declares every export of the simulated driver by its exported name: cuMemAlloc_v2 is the usual
 * call, and cuMemAlloc the 32-bit one. Programs built on it also run on a real driver. */
#pragma once

#include "tests/drivers/cuda/driver_types.h"

#define EXPORT(name, since, per_thread, needs, parameters, ...) CUresult name parameters;
#include "tests/drivers/cuda/exports/all.def"
