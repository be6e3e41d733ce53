/* Routes large requests to the host heap. Only a failed realloc changes errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct heap_request {
    size_t size;
    size_t alignment; /* a power of two; 0 for malloc's own */
    bool zeroed;
    const void *caller;
};

/* NULL leaves the request to the next allocator. */
void *heap_allocate(const struct heap_request *request);

/* False leaves the pointer to the next allocator. */
bool heap_free(void *pointer, const void *caller);

/* As realloc, for any block that is not NULL. */
void *heap_reallocate(void *pointer, const struct heap_request *request);

/* 0 for a pointer that is not the shim's. */
size_t heap_usable_size(void *pointer);

/* Whether a call of this `free` comes to the shim. */
bool heap_is_reached_by(void (*programs_free)(void *));
