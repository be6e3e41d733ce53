/* Records of one size, without malloc. The caller locks. */
#pragma once

#include <stddef.h>

struct slab {
    size_t record_size;
    void *free_records;
    char *fresh, *fresh_end;
};

#define SLAB_OF(type)                                                                              \
    { .record_size = sizeof(type) }

/* Zeroed; NULL when the kernel has no memory. */
void *slab_take(struct slab *slab);
void slab_give(struct slab *slab, void *record);
