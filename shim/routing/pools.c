#include "shim/routing/pools.h"

#include <stddef.h>

#include "shim/base/lock.h"

enum { MAX_POOLS = 256 };

static struct plain_pool {
    void *pool;
    int device;
} plain_pools[MAX_POOLS];

static struct plain_pool *find_pool(const void *pool) {
    for (size_t i = 0; i < MAX_POOLS; i++) {
        if (plain_pools[i].pool == pool)
            return &plain_pools[i];
    }
    return NULL;
}

void pools_note_plain(void *pool, int device) {
    lock(LOCK_POOLS);
    struct plain_pool *entry = find_pool(NULL);
    if (entry)
        *entry = (struct plain_pool){pool, device};
    unlock(LOCK_POOLS);
}

void pools_forget(const void *pool) {
    lock(LOCK_POOLS);
    struct plain_pool *entry = find_pool(pool);
    if (entry)
        entry->pool = NULL;
    unlock(LOCK_POOLS);
}

int pools_device_of(const void *pool) {
    lock(LOCK_POOLS);
    const struct plain_pool *entry = pool ? find_pool(pool) : NULL;
    int device = entry ? entry->device : -1;
    unlock(LOCK_POOLS);
    return device;
}
