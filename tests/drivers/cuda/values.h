/* A stream's waits for, and writes of, one word of memory. */
#pragma once

#include "tests/drivers/cuda/work.h"

CUresult value_await(CUstream stream, struct value_operation operation);
CUresult value_write(CUstream stream, struct value_operation operation);
