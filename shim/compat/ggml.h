#pragma once

#include "shim/compat/sighting.h"

/* Whether it is a kernel of ggml's that writes nothing through its first parameter. */
bool ggml_only_reads_first(const struct sighting *kernel);
