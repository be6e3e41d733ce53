#pragma once

#include <stdint.h>

/* Spreads every input bit over the result: addresses differ only in their middle bits. */
static inline uint64_t hash_word(uint64_t word) {
    word = (word ^ word >> 32) * 0x9e3779b97f4a7c15u;
    word = (word ^ word >> 29) * 0xbf58476d1ce4e5b9u;
    return word ^ word >> 32;
}
