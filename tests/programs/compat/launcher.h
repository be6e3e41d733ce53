#pragma once

#include "tests/drivers/cuda/driver_api.h"

int launcher_call(int (*function)(void *), void *argument);
/* On the per-thread stream, with no work to do. */
int launcher_launch(void *function);
