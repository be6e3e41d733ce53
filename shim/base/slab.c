#include "shim/base/slab.h"

#include <string.h>

#include "shim/base/pages.h"

#define SLAB_BYTES (256 * KIB)

void *slab_take(struct slab *slab) {
    void *record = slab->free_records;
    if (record) {
        slab->free_records = *(void **)record;
        return memset(record, 0, slab->record_size);
    }
    if (slab->fresh == slab->fresh_end) {
        char *pages = pages_map(SLAB_BYTES);
        if (!pages)
            return NULL;
        slab->fresh = pages;
        slab->fresh_end = pages + SLAB_BYTES - SLAB_BYTES % slab->record_size;
    }
    record = slab->fresh;
    slab->fresh += slab->record_size;
    return record;
}

void slab_give(struct slab *slab, void *record) {
    *(void **)record = slab->free_records;
    slab->free_records = record;
}
