/* A library that allocates while the loader holds its lock. */
#include <stdlib.h>

__attribute__((visibility("default"))) void *made_by_constructor;

__attribute__((constructor)) static void at_load(void) {
    made_by_constructor = malloc(4 << 20);
}
