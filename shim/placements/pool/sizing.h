/* How large the pool makes its segments. */
#pragma once

#include "shim/gpu/gpu.h"

/* The size of the chunks in which the device's pager moves memory. */
size_t sizing_chunk(const struct gpu_context *context);

/* For a request of `size` to an arena that has `held` bytes, while `room` more fit on the card. */
size_t sizing_segment(size_t size, size_t chunk, uint64_t held, uint64_t room);
