/* Reaches HIP without linking it. HIP_LIBRARY and HIP_PLUGIN name what it loads. */
#include <dlfcn.h>

#include "tests/programs/hip/support.h"

typedef hipError_t alloc_function(void **block, size_t size);
typedef hipError_t free_function(void *block);
typedef hipError_t lookup_function(const char *name, void **function, int version, uint64_t flags,
                                   int *status);

static void *load(const char *variable) {
    void *handle = dlopen(getenv(variable), RTLD_NOW | RTLD_LOCAL);
    if (!handle)
        SAY("%s", dlerror());
    EXPECT(handle);
    return handle;
}

static void use(alloc_function *allocate, free_function *release) {
    void *block = NULL;
    CHECK(allocate(&block, LARGE));
    CHECK(release(named("block", block)));
    SHOW(is_mapped(block));
}

static void by_dlsym(void) {
    EXPECT(!dlsym(RTLD_DEFAULT, "hipMalloc"));
    void *library = load("HIP_LIBRARY");
    EXPECT(!dlsym(library, "hipLaunchKernelExC"));
    use(dlsym(library, "hipMalloc"), dlsym(library, "hipFree"));
}

static void by_lookup(void) {
    lookup_function *lookup = dlsym(load("HIP_LIBRARY"), "hipGetProcAddress");
    void *allocate = NULL, *release = NULL, *again = NULL, *missing = NULL;
    CHECK(lookup("hipGetProcAddress", &again, 600, 0, NULL));
    lookup = again;
    CHECK(lookup("hipMalloc", &allocate, 600, 0, NULL));
    CHECK(lookup("hipFree", &release, 600, 0, NULL));
    lookup("hipLaunchKernelExC", &missing, 600, 0, NULL);
    EXPECT(!missing);
    use(allocate, release);
}

static void by_plugin(void) {
    void (*run)(void) = dlsym(load("HIP_PLUGIN"), "run_plugin");
    run();
}

int main(int argc, char **argv) {
    (void)argc;
    static const struct scenario scenarios[] = {
        SCENARIO(by_dlsym), SCENARIO(by_lookup), SCENARIO(by_plugin), {0}};
    return run_named(scenarios, argv);
}
