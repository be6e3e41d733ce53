/* The loader's audit interface: replaces the driver's managed calls wherever they are looked up. */
#include <stdbool.h>
#include <string.h>

#include "tests/drivers/standin/blocks.h"

#define VISIBLE __attribute__((visibility("default")))

static const struct link_map *bound_driver;

static void *substitute(const char *name, void *real);

static CUresult own_cuGetProcAddress(const char *name, void **function, int version,
                                     cuuint64_t flags) {
    CUresult status = driver.cuGetProcAddress(name, function, version, flags);
    if (status == CUDA_SUCCESS && *function)
        *function = substitute(name, *function);
    return status;
}

static CUresult own_cuGetProcAddress_v2(const char *name, void **function, int version,
                                        cuuint64_t flags, CUdriverProcAddressQueryResult *found) {
    CUresult status = driver.cuGetProcAddress_v2(name, function, version, flags, found);
    if (status == CUDA_SUCCESS && *function)
        *function = substitute(name, *function);
    return status;
}

#define own_cuMemAllocManaged blocks_allocate
#define own_cuMemFree_v2 blocks_free

/* Only the range, which comes first in each, is read. Callers tell variants apart by address, so
 * each has a function of its own. */
#define HINT(name, count)                                                                          \
    static CUresult own_##name(CUdeviceptr address, size_t size) {                                 \
        return count(address, size);                                                               \
    }
HINT(cuMemAdvise, blocks_advise)
HINT(cuMemAdvise_v2, blocks_advise)
HINT(cuMemPrefetchAsync, blocks_prefetch)
HINT(cuMemPrefetchAsync_ptsz, blocks_prefetch)
HINT(cuMemPrefetchAsync_v2, blocks_prefetch)
HINT(cuMemPrefetchAsync_v2_ptsz, blocks_prefetch)

static CUresult refuse(void) {
    return CUDA_ERROR_NOT_SUPPORTED;
}

static CUresult own_cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties) {
    bool managed = properties && properties->allocType == CU_MEM_ALLOCATION_TYPE_MANAGED;
    return managed ? refuse() : driver.cuMemPoolCreate(pool, properties);
}

#define POOL_QUERY(name)                                                                           \
    static CUresult own_##name(CUmemoryPool *pool, CUmemLocation *location,                        \
                               CUmemAllocationType type) {                                         \
        return type == CU_MEM_ALLOCATION_TYPE_MANAGED ? refuse()                                   \
                                                      : driver.name(pool, location, type);         \
    }
POOL_QUERY(cuMemGetDefaultMemPool)
POOL_QUERY(cuMemGetMemPool)

static bool may_lead_to_managed_memory(const char *name) {
    static const char *const prefixes[] = {"cuMemAllocManaged", "cuMemAdvise",
                                           "cuMemPrefetch",     "cuMemDiscard",
                                           "cuMemPoolCreate",   "cuMemGetDefaultMemPool",
                                           "cuMemGetMemPool",   "cuGetProcAddress"};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (!strncmp(name, prefixes[i], strlen(prefixes[i])))
            return true;
    return false;
}

/* By address, so that dlsym and cuGetProcAddress agree. What is left of a dangerous name is a
 * newer variant, or comes from a second copy of the driver. */
static void *substitute(const char *name, void *real) {
#define MATCH(export)                                                                              \
    if (real == driver.export)                                                                     \
        return own_##export;
    REPLACED_CALLS(MATCH)
    return may_lead_to_managed_memory(name) ? (void *)refuse : real;
}

/* An object's cookie is its link map. */
static bool is_driver(const uintptr_t *cookie) {
    const char *name = basename(((const struct link_map *)*cookie)->l_name);
    return !strncmp(name, "libcuda.so", strlen("libcuda.so"));
}

VISIBLE unsigned la_version(unsigned version) {
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

VISIBLE unsigned la_objopen(struct link_map *object, Lmid_t space, uintptr_t *cookie) {
    (void)space;
    if (!is_driver(cookie))
        return LA_FLG_BINDFROM;
    if (!bound_driver) {
        driver_bind(object);
        bound_driver = object;
    }
    return LA_FLG_BINDTO;
}

VISIBLE unsigned la_objclose(uintptr_t *cookie) {
    if (*cookie == (uintptr_t)bound_driver)
        bound_driver = NULL;
    return 0;
}

/* For dlsym the loader also asks about other objects' symbols, such as a preload's hooks. */
VISIBLE uintptr_t la_symbind64(Elf64_Sym *symbol, unsigned index, uintptr_t *user,
                               uintptr_t *definer, unsigned *flags, const char *name) {
    (void)index, (void)user, (void)flags;
    void *real = (void *)symbol->st_value;
    return (uintptr_t)(is_driver(definer) ? substitute(name, real) : real);
}
