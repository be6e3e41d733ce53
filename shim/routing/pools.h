/* The program's pools of plain memory on one device. Blocks of any other pool stay native. */
#pragma once

void pools_note_plain(void *pool, int device);
void pools_forget(const void *pool);
/* -1 for any other pool. */
int pools_device_of(const void *pool);
