/* An intrusive ordered set of disjoint address ranges. The caller locks. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct range {
    uintptr_t base;
    size_t size;
    struct range *left, *right;
};

struct ranges {
    struct range *root;
};

void ranges_insert(struct ranges *ranges, struct range *range);
void ranges_remove(struct ranges *ranges, struct range *range);

/* The lowest range that ends after `address`, or NULL. */
struct range *ranges_from(const struct ranges *ranges, uintptr_t address);

/* The lowest range that shares a byte with the given one, or NULL. */
static inline struct range *ranges_overlap(const struct ranges *ranges, uintptr_t base,
                                           size_t size) {
    struct range *range = ranges_from(ranges, base);
    return range && (range->base <= base || range->base - base < size) ? range : NULL;
}

static inline struct range *ranges_find(const struct ranges *ranges, uintptr_t address) {
    return ranges_overlap(ranges, address, 1);
}

static inline uintptr_t range_end(const struct range *range) {
    return range->base + range->size;
}
