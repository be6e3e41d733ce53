/* A treap whose priorities are hashes of the base, so that it needs no balancing state. */
#include "shim/base/ranges.h"

#include "shim/base/hash.h"

void ranges_insert(struct ranges *ranges, struct range *range) {
    uint64_t priority = hash_word(range->base);
    struct range **slot = &ranges->root;
    while (*slot && hash_word((*slot)->base) > priority)
        slot = range->base < (*slot)->base ? &(*slot)->left : &(*slot)->right;

    struct range *rest = *slot, **lower = &range->left, **higher = &range->right;
    while (rest) {
        if (rest->base < range->base) {
            *lower = rest;
            lower = &rest->right;
            rest = rest->right;
        } else {
            *higher = rest;
            higher = &rest->left;
            rest = rest->left;
        }
    }
    *lower = *higher = NULL;
    *slot = range;
}

void ranges_remove(struct ranges *ranges, struct range *range) {
    struct range **slot = &ranges->root;
    while (*slot != range)
        slot = range->base < (*slot)->base ? &(*slot)->left : &(*slot)->right;

    struct range *lower = range->left, *higher = range->right;
    while (lower && higher) {
        if (hash_word(lower->base) > hash_word(higher->base)) {
            *slot = lower;
            slot = &lower->right;
            lower = lower->right;
        } else {
            *slot = higher;
            slot = &higher->left;
            higher = higher->left;
        }
    }
    *slot = lower ? lower : higher;
}

struct range *ranges_from(const struct ranges *ranges, uintptr_t address) {
    struct range *above = NULL;
    for (struct range *range = ranges->root; range;) {
        if (address < range->base) {
            above = range;
            range = range->left;
        } else if (address - range->base < range->size) {
            return range;
        } else {
            range = range->right;
        }
    }
    return above;
}
