#include <stdatomic.h>

#include "tests/programs/compat/torch.h"

static _Atomic uint64_t sum;

void torch_report(void *address, int64_t change, size_t allocated, size_t reserved,
                  struct torch_device device) {
    sum += (uintptr_t)address + (uint64_t)change + allocated + reserved +
           (uint64_t)(device.type + device.index);
}

uint64_t torch_reported(void) {
    return sum;
}
