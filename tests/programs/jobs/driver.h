/* Just enough of CUDA's driver, loaded as the runtime loads it, for programs that must build on
 * every platform. C and C++. */
#pragma once

#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define BLOCK_BYTES ((size_t)8 << 20)

static inline void require(int holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "failed: %s\n", what);
        exit(1);
    }
}

static inline void *driver_function(const char *name) {
    static void *driver;
    if (!driver)
        driver = dlopen("libcuda.so.1", RTLD_NOW);
    require(driver != NULL, "dlopen libcuda.so.1");
    void *function = dlsym(driver, name);
    require(function != NULL, name);
    return function;
}

#define DRIVER(name, ...) ((int (*)(__VA_ARGS__))driver_function(#name))

static inline void start_driver(void) {
    void *context = NULL;
    require(DRIVER(cuInit, unsigned)(0) == 0, "cuInit");
    require(DRIVER(cuDevicePrimaryCtxRetain, void **, int)(&context, 0) == 0, "a context");
    require(DRIVER(cuCtxSetCurrent, void *)(context) == 0, "cuCtxSetCurrent");
}

/* Asks the driver, so that a test does not rest on the shim's own report alone. */
static inline const char *kind_of(uint64_t address) {
    enum { ATTRIBUTE_IS_MANAGED = 8 };
    unsigned managed = 0;
    int error = DRIVER(cuPointerGetAttribute, void *, int, uint64_t)(&managed, ATTRIBUTE_IS_MANAGED,
                                                                     address);
    return !error && managed ? "managed" : "plain";
}
