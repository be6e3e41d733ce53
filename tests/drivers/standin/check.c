/* Exits with 0 only if the stand-in answers for managed memory by every route. It only looks
 * functions up: it never starts the GPU, and calls none of those that it finds. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "shim/base/loader.h"
#include "tests/drivers/standin/driver.h"

static const char managed[] = "cuMemAllocManaged";

static const char *owner_of(void *function) {
    Dl_info info;
    return function && dladdr(function, &info) ? file_name(info.dli_fname) : "nothing";
}

static void require_standin(const char *name, const char *route, void *function) {
    if (!strcmp(owner_of(function), "libstandin.so"))
        return;
    fprintf(stderr, "%s by %s is answered by %s, not by libstandin.so\n", name, route,
            owner_of(function));
    exit(1);
}

static void require_same(const char *name, const char *route, void *answer, void *exported) {
    require_standin(name, route, answer);
    if (answer == exported)
        return;
    fprintf(stderr, "%s by %s is not what dlsym gives\n", name, route);
    exit(1);
}

static void check_resolvers(const struct driver *found, const char *name, int version,
                            void *exported) {
    for (cuuint64_t flags = 0; flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM; flags++) {
        void *by_first = NULL, *by_second = NULL;
        if (found->cuGetProcAddress) {
            found->cuGetProcAddress(name, &by_first, version, flags);
            require_same(name, "cuGetProcAddress", by_first, exported);
        }
        if (found->cuGetProcAddress_v2) {
            found->cuGetProcAddress_v2(name, &by_second, version, flags, NULL);
            require_same(name, "cuGetProcAddress_v2", by_second, exported);
        }
    }
}

int main(void) {
    void *library = dlopen("libcuda.so.1", RTLD_LAZY);
    if (!library) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    /* loader_symbol asks glibc's own dlsym, beneath any preloaded one. */
    struct driver found = {0};
    require_standin(managed, "dlsym", loader_symbol(library, managed));
#define CHECK_EXPORT(name)                                                                         \
    found.name = loader_symbol(library, #name);                                                    \
    if (found.name)                                                                                \
        require_standin(#name, "dlsym", found.name);
    REPLACED_CALLS(CHECK_EXPORT)
    check_resolvers(&found, managed, 6000, found.cuMemAllocManaged);
    check_resolvers(&found, "cuMemFree", 3020, found.cuMemFree_v2);
    check_resolvers(&found, "cuGetProcAddress", 11030, found.cuGetProcAddress);
    if (found.cuGetProcAddress_v2)
        check_resolvers(&found, "cuGetProcAddress", 12000, found.cuGetProcAddress_v2);
    return 0;
}
