#include "tests/drivers/cuda/regions.h"

#include <search.h>

#include "tests/drivers/cuda/call.h"

struct region *regions;
static void *tree;

static int compare(const void *left, const void *right) {
    const struct region *a = left, *b = right;
    if (a->base < b->base)
        return b->base - a->base < a->size ? 0 : -1;
    return a->base - b->base < b->size ? 0 : 1;
}

struct region *region_add(struct region model) {
    static unsigned long long last_id;
    struct region *region = driver_calloc(sizeof *region);
    *region = model;
    region->id = ++last_id;
    region->preferred = region->last_prefetch = CU_DEVICE_INVALID;
    region->next = regions;
    if (regions)
        regions->previous = region;
    regions = region;
    struct region **stored = tsearch(region, &tree, compare);
    if (!stored || *stored != region)
        abort();
    return region;
}

void region_remove(struct region *region) {
    tdelete(region, &tree, compare);
    *(region->previous ? &region->previous->next : &regions) = region->next;
    if (region->next)
        region->next->previous = region->previous;
    free(region);
}

struct region *region_overlapping(uintptr_t address, size_t size) {
    struct region range = {.base = address, .size = size};
    struct region **found = tfind(&range, &tree, compare);
    return found ? *found : NULL;
}

struct region *region_at(uintptr_t address) {
    return region_overlapping(address, 1);
}

struct region *region_starting_at(uintptr_t address) {
    struct region *region = region_at(address);
    return region && region->base == address ? region : NULL;
}

bool region_holds(const struct region *region, uintptr_t address, size_t size) {
    return address >= region->base && size <= region->size &&
           address - region->base <= region->size - size;
}
