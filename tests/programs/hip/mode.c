/* Says which XNACK mode is in force, and whether a kernel launches under it. An argument is a value
 * that the program gives HSA_XNACK itself. */
#include "tests/programs/hip/support.h"

int main(int argc, char **argv) {
    if (argc > 1)
        setenv("HSA_XNACK", argv[1], 1);
    int is_on = -1;
    CHECK(hipDeviceGetAttribute(&is_on, hipDeviceAttributePageableMemoryAccess, 0));
    SAY("mode %s", is_on ? "on" : "off");
    CHECK(launch(device_block("large", LARGE), NULL));
    CHECK(hipDeviceSynchronize());
}
