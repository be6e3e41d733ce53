#include "shim/gpu/cuda/kernel_copy.h"

#include <stdlib.h>
#include <string.h>

#include "shim/base/pages.h"
#include "shim/gpu/cuda/arguments.h"
#include "shim/gpu/cuda/driver.h"
#include "shim/gpu/gpu.h"

/* That of a tensor map, which is the strictest. */
enum { ALIGNMENT = 64 };

/* Zeroed, so that no padding is taken for a pointer. Gives the place of the arguments' bytes. */
static char *reserve(struct cuda_kernel_copy *copy, size_t slots, size_t bytes) {
    size_t size = slots * sizeof(void *) + ALIGNMENT + round_up(bytes, sizeof(uintptr_t));
    if (size > copy->capacity) {
        free(copy->storage);
        copy->storage = malloc(size);
        copy->capacity = copy->storage ? size : 0;
    }
    if (!copy->storage)
        return NULL;
    memset(copy->storage, 0, size);
    char *start = (char *)round_up((uintptr_t)copy->storage + slots * sizeof(void *), ALIGNMENT);
    copy->words = (const uintptr_t *)start;
    copy->word_count = bytes / sizeof(uintptr_t);
    return start;
}

/* A type's size is a multiple of its alignment. */
static size_t place(size_t end, size_t size) {
    return round_up(end, GREATER(sizeof(uintptr_t), LESSER(size & -size, (size_t)ALIGNMENT)));
}

static bool copy_parameters(struct cuda_kernel_copy *copy, void **parameters) {
    struct cuda_layout layout;
    if (!cuda_layout_of(copy->function, &layout) || (layout.count > 0 && !parameters))
        return false;
    size_t end = 0;
    for (size_t i = 0; i < layout.count; i++) {
        size_t size = cuda_parameter_size(&layout, i);
        if (!parameters[i] || size == 0)
            return false;
        end = place(end, size) + size;
    }
    char *bytes = reserve(copy, layout.count, end);
    if (!bytes)
        return false;
    copy->parameters = copy->storage;
    for (size_t i = 0, at = 0; i < layout.count; i++) {
        size_t size = cuda_parameter_size(&layout, i);
        at = place(at, size);
        if (size == 0 || at + size > end)
            return false;
        copy->parameters[i] = memcpy(bytes + at, parameters[i], size);
        at += size;
    }
    return true;
}

static bool copy_packed(struct cuda_kernel_copy *copy, void **extra) {
    const void *buffer = NULL;
    const size_t *size = NULL;
    for (; (uintptr_t)extra[0] != CUDA_EXTRA_END; extra += 2) {
        if ((uintptr_t)extra[0] == CUDA_EXTRA_BUFFER)
            buffer = extra[1];
        else if ((uintptr_t)extra[0] == CUDA_EXTRA_SIZE)
            size = extra[1];
        else
            return false;
    }
    if (!buffer || !size)
        return copy_parameters(copy, NULL);
    struct packed {
        void *extra[5];
        size_t size;
    } * packed;
    char *bytes = reserve(copy, sizeof *packed / sizeof(void *), *size);
    if (!bytes)
        return false;
    packed = copy->storage;
    *packed = (struct packed){{(void *)CUDA_EXTRA_BUFFER, memcpy(bytes, buffer, *size),
                               (void *)CUDA_EXTRA_SIZE, &packed->size},
                              *size};
    copy->extra = packed->extra;
    return true;
}

bool cuda_kernel_copy_set(struct cuda_kernel_copy *copy, const struct cuda_kernel_node *node) {
    copy->function = node->function ?: node->kernel;
    memcpy(copy->config.grid, node->grid, sizeof node->grid);
    memcpy(copy->config.block, node->block, sizeof node->block);
    copy->config.shared_bytes = node->shared_bytes;
    copy->parameters = copy->extra = NULL;
    copy->word_count = 0;
    if (!copy->function)
        return false;
    return node->extra && !node->parameters ? copy_packed(copy, node->extra)
                                            : copy_parameters(copy, node->parameters);
}

static bool is_set(const struct cuda_launch_attribute *attribute) {
    uint64_t bits = 0;
    for (size_t i = 0; i < sizeof attribute->value / sizeof *attribute->value; i++)
        bits |= attribute->value[i];
    /* No preference for the carveout is -1. */
    return bits && !(attribute->id == CUDA_LAUNCH_CARVEOUT && bits > 100);
}

static bool may_have_clusters(void) {
    int device, has_clusters;
    return cuda.cuCtxGetDevice(&device) != GPU_OK ||
           cuda.cuDeviceGetAttribute(&has_clusters, CUDA_ATTRIBUTE_CLUSTERS, device) != GPU_OK ||
           has_clusters;
}

bool cuda_kernel_copy_attributes(struct cuda_kernel_copy *copy, void *node, bool with_priority) {
    enum { BINDING = 2 };
    static const int ids[] = {CUDA_LAUNCH_COOPERATIVE,       CUDA_LAUNCH_CLUSTER,
                              CUDA_LAUNCH_PREFERRED_CLUSTER, CUDA_LAUNCH_CLUSTER_POLICY,
                              CUDA_LAUNCH_ACCESS_WINDOW,     CUDA_LAUNCH_DOMAIN,
                              CUDA_LAUNCH_DOMAIN_MAP,        CUDA_LAUNCH_NVLINK_SCHEDULING,
                              CUDA_LAUNCH_CARVEOUT,          CUDA_LAUNCH_PRIORITY};
    struct cuda_launch_attribute found[sizeof ids / sizeof *ids];
    unsigned count = 0;
    for (size_t i = 0; i < sizeof ids / sizeof *ids; i++) {
        if (ids[i] == CUDA_LAUNCH_PRIORITY && !with_priority)
            continue;
        found[count] = (struct cuda_launch_attribute){.id = ids[i]};
        if (cuda.cuGraphKernelNodeGetAttribute(node, ids[i], found[count].value) == GPU_OK)
            count += is_set(&found[count]);
        else if (ids[i] == CUDA_LAUNCH_COOPERATIVE || (i < BINDING && may_have_clusters()))
            return false;
        if (i < BINDING)
            copy->binding_attributes = count;
    }
    if (count == 0)
        return true;
    if (!(copy->config.attributes = malloc(count * sizeof *found)))
        return false;
    memcpy(copy->config.attributes, found, count * sizeof *found);
    copy->config.attribute_count = count;
    return true;
}

void cuda_kernel_copy_free(struct cuda_kernel_copy *copy) {
    free(copy->storage);
    free(copy->config.attributes);
}

/* A driver that does not know the attribute has no such nodes. */
bool cuda_node_is_device_updatable(void *node) {
    struct cuda_launch_attribute attribute = {0};
    return cuda.cuGraphKernelNodeGetAttribute(node, CUDA_LAUNCH_DEVICE_UPDATABLE,
                                              attribute.value) == GPU_OK &&
           is_set(&attribute);
}

/* The program may have lowered the function's limit since the node was made. */
static bool raise_shared_limit(const struct cuda_kernel_copy *copy) {
    struct cuda_layout layout;
    void *function = copy->function;
    int limit, needed = (int)copy->config.shared_bytes;
    if (needed == 0 || !cuda_layout_of(function, &layout) ||
        (layout.is_kernel && cuda.cuKernelGetFunction(&function, function) != GPU_OK))
        return false;
    return cuda.cuFuncGetAttribute(&limit, CUDA_FUNCTION_MAX_DYNAMIC_SHARED, function) == GPU_OK &&
           limit < needed &&
           cuda.cuFuncSetAttribute(function, CUDA_FUNCTION_MAX_DYNAMIC_SHARED, needed) == GPU_OK;
}

bool cuda_kernel_copy_mend(struct cuda_kernel_copy *copy) {
    if (raise_shared_limit(copy))
        return true;
    bool had_hints = copy->config.attribute_count > copy->binding_attributes;
    copy->config.attribute_count = copy->binding_attributes;
    return had_hints;
}

int cuda_kernel_copy_launch(const struct cuda_kernel_copy *copy, void *stream) {
    struct cuda_launch_config config = copy->config;
    config.stream = stream;
    return cuda.cuLaunchKernelEx(&config, copy->function, copy->parameters, copy->extra);
}
