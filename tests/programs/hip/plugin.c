/* A module that links HIP, as PyTorch's does, for a program that does not. */
#include "tests/programs/hip/support.h"

void run_plugin(void);
void run_plugin(void) {
    void *block = device_block("block", LARGE);
    CHECK(launch(block, NULL));
    CHECK(hipFree(block));
    SHOW(is_mapped(block));
}
