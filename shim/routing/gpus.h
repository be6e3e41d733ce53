/* Which GPUs this process uses, and starting one on the heap's behalf. */
#pragma once

#include "shim/gpu/gpu.h"

/* The program is about to initialise a driver. Safe in any state, also in a forked child. */
void gpus_note_start(void);
/* The program works at this site. NULL when the driver will not describe the device. */
const struct capabilities *gpus_note_use(const struct gpu_site *site);
void gpus_note_site_lost(const struct gpu_site *site);
/* This is a child, forked after a driver was initialised. */
void gpus_note_lost(void);
/* Warns such a child that wants the GPU, if it was the shim that started the driver. */
void gpus_check_not_lost(void);

bool gpus_started(void);
bool gpus_has_used(const struct gpu_vendor *vendor, int device);
/* This thread's site, else the one that the program used last. */
bool gpus_current_site(struct gpu_site *site);

/* The device for a heap block, with no context if the program has none yet. With `may_start` this
 * can start the driver. Gives REASON_POLICY, or why there is none. */
enum reason gpus_choose_for_heap(bool may_start, struct gpu_site *site);

/* The lasting site beside `site`, made if need be: `apart` on a thread of its own, for malloc. */
bool gpus_lasting_home(const struct gpu_site *site, bool apart, struct gpu_site *home);
