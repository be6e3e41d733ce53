// Prints what kind of memory each form of new gave. Allocators replace these as well as malloc.
#include "driver.h"

#include <cstdio>
#include <cstring>
#include <new>

static void *use(const char *form, void *block) {
    std::memset(block, 1, BLOCK_BYTES);
    std::printf("%s %s\n", form, kind_of(reinterpret_cast<uintptr_t>(block)));
    return block;
}

int main() {
    constexpr std::align_val_t page{4096};
    start_driver();
    operator delete(use("new", operator new(BLOCK_BYTES)));
    operator delete[](use("array", operator new[](BLOCK_BYTES)));
    operator delete(use("nothrow", operator new(BLOCK_BYTES, std::nothrow)), std::nothrow);
    operator delete(use("aligned", operator new(BLOCK_BYTES, page)), page);
    operator delete(use("sized", operator new(BLOCK_BYTES)), BLOCK_BYTES);

    // Small blocks must go back to the allocator that made them.
    for (size_t size = 1; size < 100000; size *= 3) {
        operator delete(operator new(size), size);
        operator delete[](operator new[](size, page), page);
    }
}
