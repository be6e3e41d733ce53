/* The program's own memory, pinned in place. */
#pragma once

#include "tests/drivers/cuda/regions.h"

/* Records a violation, once, if the range was unmapped: a real GPU would go on using the old
 * pages, whatever is mapped there now. */
bool registration_is_intact(struct region *region);
void registration_drop(struct region *region);
