/* Carries the heap through the events that end a GPU's memory: fork, and the loss of a site. */
#pragma once

#include "shim/gpu/gpu.h"

/* Both run with the brief locks held. */
void survival_before_fork(void);
void survival_after_fork(bool gpu_is_lost);

/* Before a reset, where the vendor has no lasting site: moves the heap to ordinary memory. */
void survival_before_site_loss(const struct gpu_site *site);
/* After a reset, a context's destruction or its last release. */
void survival_after_site_loss(const struct gpu_site *site);
