/* A replay is many calls where the program made one. A claim keeps other threads from its
 * executable meanwhile, and their graphs from its stream. */
#pragma once

#include <pthread.h>

#include "shim/base/list.h"

struct claim {
    struct link link;
    const void *executable, *stream;
    pthread_t thread;
    int cancel_state;
};

/* `stream` may be NULL. */
void claim_take(struct claim *claim, const void *executable, void *stream);
void claim_end(struct claim *claim);
