#include "shim/base/allocator.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdint.h>

#include "shim/base/loader.h"
#include "shim/base/pages.h"
#include "shim/base/scope.h"

static void free_before_search(void *pointer) {
    if (pointer && allocator_find())
        next_allocator.free(pointer);
}

struct allocator next_allocator = {.free = free_before_search};

static bool knows_sizes;

bool allocator_knows_sizes(void) {
    return knows_sizes;
}

bool allocator_find(void) {
    static atomic_bool found;
    static THREAD_LOCAL volatile bool searching;
    if (found || searching)
        return found;
    searching = true;
    /* No lock: making a second thread allocates, so the first call has the process to itself. */
#define ALLOCATOR_LOOKUP(result, name, parameters) .name = loader_symbol(RTLD_NEXT, #name),
    next_allocator = (struct allocator){ALLOCATOR_CALLS(ALLOCATOR_LOOKUP)};
    /* An allocator need not have malloc_usable_size, and glibc's would misread its blocks. */
    knows_sizes = loader_same_object(next_allocator.malloc, next_allocator.malloc_usable_size);
    found = true;
    searching = false;
    return true;
}

/* glibc 2.17's first dlsym takes 32 bytes. */
static _Alignas(max_align_t) char arena[1024];
static size_t arena_used;

void *allocator_bootstrap(size_t size) {
    if (size >= sizeof arena - arena_used)
        return NULL;
    void *block = arena + arena_used;
    arena_used += round_up(size + 1, _Alignof(max_align_t));
    return block;
}

size_t allocator_bootstrap_size(const void *pointer) {
    size_t offset = (uintptr_t)pointer - (uintptr_t)arena;
    return offset < sizeof arena ? sizeof arena - offset : 0;
}
