/* The program's pools of plain memory on one device. Blocks of any other pool stay native. */
#pragma once

#include <stdint.h>

void pools_note_plain(void *pool, int device);
void pools_forget(const void *pool);
/* -1 for any other pool. */
int pools_device_of(const void *pool);

void pools_set_threshold(const void *pool, uint64_t bytes);
/* The sum of the release thresholds of the device's pools, whose paged blocks share memory. */
uint64_t pools_threshold(int device);
