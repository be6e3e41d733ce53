/* A copy of a graph's kernel node, with all that it takes to launch it on a stream. */
#pragma once

#include <stdbool.h>

#include "shim/gpu/cuda/types.h"

struct cuda_kernel_copy {
    struct cuda_launch_config config; /* with no stream */
    unsigned binding_attributes;      /* these come first, and the rest are hints */
    void *function, *context;
    void **parameters, **extra;
    const uintptr_t *words; /* the arguments' bytes */
    size_t word_count;
    void *storage;
    size_t capacity;
};

/* Leaves the attributes and the context, as an update does. False if the arguments are unreadable.
 */
bool cuda_kernel_copy_set(struct cuda_kernel_copy *copy, const struct cuda_kernel_node *node);
/* False if the driver will not tell of one that the kernel may depend on. */
bool cuda_kernel_copy_attributes(struct cuda_kernel_copy *copy, void *node, bool with_priority);
void cuda_kernel_copy_free(struct cuda_kernel_copy *copy);

bool cuda_node_is_device_updatable(void *node);

int cuda_kernel_copy_launch(const struct cuda_kernel_copy *copy, void *stream);
/* After a launch was refused: mends what a graph is not held to. True if anything has changed. */
bool cuda_kernel_copy_mend(struct cuda_kernel_copy *copy);
