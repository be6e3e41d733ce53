/* Tries a request's placement, then the policy's fallback. */
#pragma once

#include "shim/routing/device/attempt.h"

int fallback_allocate(struct attempt *attempt);
