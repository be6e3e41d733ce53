/* A library that starts HIP before the shim's constructor has run, and registers no GPU code. */
#include "tests/programs/hip/support.h"

__attribute__((constructor)) static void start_early(void) {
    CHECK(hipInit(0));
    SAY("started early");
}
