/* Another preload that replaces dlsym, to answer for one name of its own. */
#include <dlfcn.h>
#include <string.h>

#ifdef __aarch64__
#define FIRST_GLIBC "GLIBC_2.17"
#else
#define FIRST_GLIBC "GLIBC_2.2.5"
#endif

void *dlsym(void *handle, const char *name) {
    static char answer;
    __typeof__(dlsym) *real = dlvsym(RTLD_NEXT, "dlsym", FIRST_GLIBC);
    return strcmp(name, "only_the_other_knows") == 0 ? &answer : real(handle, name);
}
