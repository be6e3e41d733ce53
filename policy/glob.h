/* Matches programs and libraries against `*`, `?` and `[a-z]`. fnmatch may allocate. */
#pragma once

#include <stdbool.h>

#include "policy/span.h"

/* Tries the whole path and the base name, each also without a version after `.so`. */
bool glob_matches_file(const char *glob, const char *path);

/* False when a `[` is never closed. */
bool glob_is_valid(struct span glob);
