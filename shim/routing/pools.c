#include "shim/routing/pools.h"

#include "shim/base/list.h"
#include "shim/base/lock.h"
#include "shim/base/ranges.h"
#include "shim/base/slab.h"

struct plain_pool {
    struct range handle;
    int device;
    uint64_t threshold;
};

static struct ranges plain_pools;
static struct slab records = SLAB_OF(struct plain_pool);

static struct plain_pool *pool_of(struct range *handle) {
    return handle ? CONTAINER(handle, struct plain_pool, handle) : NULL;
}

static struct plain_pool *find_pool(const void *pool) {
    return pool_of(ranges_find(&plain_pools, (uintptr_t)pool));
}

void pools_note_plain(void *pool, int device) {
    lock(LOCK_POOL_HANDLES);
    struct plain_pool *entry = find_pool(pool) ? NULL : slab_take(&records);
    if (entry) {
        *entry = (struct plain_pool){{.base = (uintptr_t)pool, .size = 1}, .device = device};
        ranges_insert(&plain_pools, &entry->handle);
    }
    unlock(LOCK_POOL_HANDLES);
}

void pools_forget(const void *pool) {
    lock(LOCK_POOL_HANDLES);
    struct plain_pool *entry = find_pool(pool);
    if (entry) {
        ranges_remove(&plain_pools, &entry->handle);
        slab_give(&records, entry);
    }
    unlock(LOCK_POOL_HANDLES);
}

int pools_device_of(const void *pool) {
    lock(LOCK_POOL_HANDLES);
    const struct plain_pool *entry = find_pool(pool);
    int device = entry ? entry->device : -1;
    unlock(LOCK_POOL_HANDLES);
    return device;
}

void pools_set_threshold(const void *pool, uint64_t bytes) {
    lock(LOCK_POOL_HANDLES);
    struct plain_pool *entry = find_pool(pool);
    if (entry)
        entry->threshold = bytes;
    unlock(LOCK_POOL_HANDLES);
}

uint64_t pools_threshold(int device) {
    uint64_t sum = 0;
    lock(LOCK_POOL_HANDLES);
    for (const struct plain_pool *it = pool_of(ranges_from(&plain_pools, 0)); it;
         it = pool_of(ranges_from(&plain_pools, range_end(&it->handle)))) {
        if (it->device == device && __builtin_add_overflow(sum, it->threshold, &sum))
            sum = UINT64_MAX;
    }
    unlock(LOCK_POOL_HANDLES);
    return sum;
}
