/* Follows the program's calls that begin and end a graph capture. Two of them pass on `status`. */
#pragma once

#include "shim/placements/captures.h"

void capture_will_begin(const struct gpu_vendor *vendor, void *stream);
int capture_did_begin(void *stream, int status);
int capture_did_end(const struct gpu_vendor *vendor, void *stream, int status);
