#include "shim/reach/arenas.h"

#include <gnu/libc-version.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "shim/base/pages.h"
#include "shim/base/small_file.h"

static size_t reserved = 64 * MIB;

static size_t default_huge_page(void) {
    static const char label[] = "Hugepagesize:";
    enum { CAPACITY = 16 * KIB };
    char *text = pages_map(CAPACITY);
    int fd = small_file_open("/proc/meminfo");
    const char *line =
        text && small_file_read(fd, text, CAPACITY - 1) > 0 ? strstr(text, label) : NULL;
    size_t size = line ? strtoul(line + strlen(label), NULL, 10) * KIB : 0;
    close(fd);
    pages_unmap(text, CAPACITY);
    return size;
}

/* From glibc 2.35 this tunable can put the heaps on huge pages: 2 stands for the default size. */
static size_t tuned_huge_page(void) {
    static const char name[] = "glibc.malloc.hugetlb=";
    size_t value = 0;
    for (const char *at = getenv("GLIBC_TUNABLES") ?: ""; (at = strstr(at, name));)
        value = strtoul(at += strlen(name), NULL, 0);
    if (value < 2 || strverscmp(gnu_get_libc_version(), "2.35") < 0)
        return 0;
    if (value == 2)
        return default_huge_page();
    char folder[64];
    snprintf(folder, sizeof folder, "/sys/kernel/mm/hugepages/hugepages-%zukB", value / KIB);
    return access(folder, F_OK) == 0 ? value : 0;
}

void arenas_start(void) {
    reserved = 4 * tuned_huge_page() ?: reserved;
}

size_t arenas_reserved_size(void) {
    return reserved;
}

/* A heap starts with its arena, the heap before it, and its size. */
size_t arenas_size_at(const struct maps *maps, uintptr_t base) {
    const struct mapping *mapping = maps_from(maps, base);
    if (!mapping || mapping->start > base || !mapping->is_writable ||
        (mapping->inode && !strstr(mapping->path, "anon_hugepage")))
        return 0;
    const size_t *words = (const size_t *)base;
    bool is_heap = words[0] && words[0] % reserved < page_size() && words[1] % reserved == 0 &&
                   words[2] <= reserved && words[2] % page_size() == 0;
    return is_heap ? words[2] : 0;
}
