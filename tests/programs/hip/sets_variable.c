/* A library whose constructor makes the first allocation of the process, inside setenv. */
#include <stdlib.h>

__attribute__((constructor)) static void set_variable(void) {
    setenv("EARLY", "kept", 1);
}
