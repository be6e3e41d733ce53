/* One request for device memory, on its way through the placements that it may get. */
#pragma once

#include "shim/routing/device.h"

/* What the drivers give, and what textures need. */
enum { DEVICE_ALIGNMENT = 512 };

struct attempt {
    struct device_request *request;
    const struct capabilities *gpu;
    const char *library;
    struct block model;
    uintptr_t address;
};

/* Counts the request as refused, and gives the error for the program. */
int attempt_refuse(struct attempt *attempt, enum reason reason);
