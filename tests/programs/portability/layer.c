/* Built once for each NAME. Both lookups are right only if dlsym knows who called it. */
#include <dlfcn.h>
#include <stddef.h>

const char *layer_name(void);
const char *layer_after(void);
int layer_finds_itself(void);

const char *layer_name(void) {
    return NAME;
}

const char *layer_after(void) {
    const char *(*next)(void) = (const char *(*)(void))dlsym(RTLD_NEXT, "layer_name");
    return next ? next() : "nothing";
}

int layer_finds_itself(void) {
    return dlsym(RTLD_DEFAULT, "layer_finds_itself") != NULL;
}
