/* An allocator with only the four calls that glibc demands of one, and memalign. It never reuses
 * memory. */
#include <malloc.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { HEADER = 16 };

static _Alignas(HEADER) char arena[1 << 29];
static atomic_size_t used;

static void *take(size_t size) {
    size_t at = atomic_fetch_add(&used, (size / HEADER + 2) * HEADER);
    if (size > sizeof arena || at + HEADER + size > sizeof arena)
        return NULL;
    memcpy(arena + at, &size, sizeof size);
    return arena + at + HEADER;
}

void *malloc(size_t size) {
    return take(size);
}

void *calloc(size_t count, size_t size) {
    return take(count * size);
}

void *realloc(void *old, size_t size) {
    void *block = size ? take(size) : NULL;
    if (!block || !old)
        return block;
    size_t held = *(size_t *)((char *)old - HEADER);
    return memcpy(block, old, held < size ? held : size);
}

void *memalign(size_t alignment, size_t size) {
    char *block = take(size + alignment + HEADER);
    if (!block)
        return NULL;
    block += HEADER + -(uintptr_t)(block + HEADER) % alignment;
    memcpy(block - HEADER, &size, sizeof size);
    return block;
}

void free(void *block) {
    if (block && (uintptr_t)block - (uintptr_t)arena >= sizeof arena)
        abort();
}
