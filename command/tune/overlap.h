/* `paging = overlap` is the one candidate that can stop a job which works under the others. */
#pragma once

#include "command/tune/tuning.h"

/* For whoever is given such a policy. */
extern const char overlap_caution[];

/* The path of the trial's own log, which tells of a fault that the job itself ignores. NULL for a
 * trial of another mode. */
const char *overlap_log(const struct trial *trial);

/* Why the trial must be dropped whatever its exit status, or NULL. */
const char *overlap_fault(const struct trial *trial);
