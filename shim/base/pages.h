/* Memory straight from the kernel, for code that cannot call malloc. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

/* No real request is larger, and sums of smaller ones cannot overflow. */
#define MAX_BLOCK_SIZE ((size_t)1 << 56)

#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))

static inline size_t round_up(size_t size, size_t step) {
    return (size + step - 1) / step * step;
}

static inline uint64_t less_or_zero(uint64_t amount, uint64_t taken) {
    return amount > taken ? amount - taken : 0;
}

size_t page_size(void);

/* Zeroed and private; NULL on failure. */
void *pages_map(size_t size);
/* The same, aligned and marked for huge pages, which pin in half the time. */
void *pages_map_huge(size_t size);
void pages_prefer_huge(uintptr_t address, size_t size);
void pages_unmap(void *pages, size_t size);
