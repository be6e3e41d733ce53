/* What to change, going by the figures alone. The most pressing comes first. */
#pragma once

#include "shim/cli/present/notes.h"
#include "shim/cli/report/batch.h"

struct notes advice_for(const struct batch *batch);
