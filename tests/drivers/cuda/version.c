/* Compiled once for each driver age. */
#include "tests/drivers/cuda/sim.h"

#ifndef SIM_VERSION
#define SIM_VERSION 13000
#endif

const int driver_version = SIM_VERSION;
