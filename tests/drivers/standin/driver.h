/* The real driver's functions that the stand-in replaces or calls. Those that it lacks are NULL. */
#pragma once

#include <link.h>

#include "tests/drivers/cuda/driver_api.h"

#define REPLACED_CALLS(X)                                                                          \
    X(cuGetProcAddress)                                                                            \
    X(cuGetProcAddress_v2)                                                                         \
    X(cuMemAllocManaged)                                                                           \
    X(cuMemFree_v2)                                                                                \
    X(cuMemAdvise)                                                                                 \
    X(cuMemAdvise_v2)                                                                              \
    X(cuMemPrefetchAsync)                                                                          \
    X(cuMemPrefetchAsync_ptsz)                                                                     \
    X(cuMemPrefetchAsync_v2)                                                                       \
    X(cuMemPrefetchAsync_v2_ptsz)                                                                  \
    X(cuMemPoolCreate)                                                                             \
    X(cuMemGetDefaultMemPool)                                                                      \
    X(cuMemGetMemPool)

#define DRIVER_CALLS(X)                                                                            \
    REPLACED_CALLS(X)                                                                              \
    X(cuMemHostAlloc)                                                                              \
    X(cuMemFreeHost)                                                                               \
    X(cuPointerGetAttributes)                                                                      \
    X(cuCtxPushCurrent_v2)                                                                         \
    X(cuCtxPopCurrent_v2)

// NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration
#define DRIVER_MEMBER(name) __typeof__(name) *name;
extern struct driver { DRIVER_CALLS(DRIVER_MEMBER) } driver;

/* Reads the symbol table itself: the object is not ready for dlsym when the auditor first sees it.
 */
void driver_bind(const struct link_map *object);
