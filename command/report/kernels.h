/* What the summary says of the kernels that made the pager pause. */
#pragma once

#include "command/report/summary.h"

struct table kernels_table(const struct batch *batch, size_t max_rows);
void kernels_advise(struct notes *notes, const struct batch *batch);
