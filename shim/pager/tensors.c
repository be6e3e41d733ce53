/* What allocators tell of the inside of their blocks. */
#include "shim/pager/pager.h"

void pager_tensor_allocated(uintptr_t address, size_t size) {
    (void)address, (void)size;
}

void pager_tensor_freed(uintptr_t address) {
    (void)address;
}

void pager_tensor_placed(uintptr_t address, size_t size) {
    (void)address, (void)size;
}

void pager_distrust_tensors(int device) {
    (void)device;
}

void pager_keep_block(uintptr_t address) {
    (void)address;
}
