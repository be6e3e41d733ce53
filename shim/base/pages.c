#include "shim/base/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#define HUGE_PAGE (2 * MIB)

size_t page_size(void) {
    return (size_t)getpagesize();
}

void *pages_map(size_t size) {
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

void *pages_map_huge(size_t size) {
    size = round_up(size, page_size());
    if (size < HUGE_PAGE)
        return pages_map(size);
    char *wider = pages_map(size + HUGE_PAGE);
    if (!wider)
        return NULL;
    size_t lead = round_up((uintptr_t)wider, HUGE_PAGE) - (uintptr_t)wider;
    pages_unmap(wider, lead);
    pages_unmap(wider + lead + size, HUGE_PAGE - lead);
    pages_prefer_huge((uintptr_t)wider + lead, size);
    return wider + lead;
}

void pages_prefer_huge(uintptr_t address, size_t size) {
    /* Whole pages outwards: splitting a mapping would stop realloc from using mremap on it. */
    uintptr_t start = address - address % page_size();
    if (size >= HUGE_PAGE)
        madvise((void *)start, address + size - start, MADV_HUGEPAGE);
}

void pages_unmap(void *pages, size_t size) {
    if (size > 0)
        munmap(pages, size);
}
