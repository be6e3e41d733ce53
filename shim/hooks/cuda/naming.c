#include "shim/hooks/cuda/naming.h"

#include <string.h>

#include "shim/base/scope.h"
#include "shim/gpu/cuda/arguments.h"

/* Arguments have no types, so every aligned word of them may be a pointer. */
static void name_words(struct work *work, const char *bytes, size_t size) {
    for (size_t at = 0; bytes && at + sizeof(uintptr_t) <= size; at += sizeof(uintptr_t)) {
        uintptr_t word;
        memcpy(&word, bytes + at, sizeof word);
        work_name(work, word, 0);
    }
}

static void name_packed(struct work *work, void **extra) {
    const char *buffer = NULL;
    const size_t *size = NULL;
    for (;; extra += 2) {
        if ((uintptr_t)extra[0] == CUDA_EXTRA_BUFFER)
            buffer = extra[1];
        else if ((uintptr_t)extra[0] == CUDA_EXTRA_SIZE)
            size = extra[1];
        else
            break;
    }
    name_words(work, buffer, size ? *size : 0);
}

void name_kernel(struct work *work, void *function, void **parameters, void **extra) {
    work->kernel = function;
    if (extra)
        name_packed(work, extra);
    if (!parameters || !function)
        return;
    struct cuda_layout layout;
    work->is_unreadable |= !cuda_layout_of(function, &layout);
    for (size_t i = 0; i < layout.count; i++)
        name_words(work, parameters[i], cuda_parameter_size(&layout, i));
}

void name_copy(struct work *work, uintptr_t to, uintptr_t from, size_t size) {
    work_name(work, to, size);
    work_name(work, from, size);
}

static void name_side(struct work *work, int type, const void *host, cuda_address device,
                      size_t offset, size_t size) {
    if (type != CUDA_MEMORY_ARRAY)
        work_name(work, (type == CUDA_MEMORY_HOST ? (uintptr_t)host : device) + offset, size);
}

void name_copy_2d(struct work *work, const struct cuda_copy_2d *copy) {
    for (int i = 0; copy && i < 2; i++) {
        const struct cuda_copy_2d_side *side = i ? &copy->from : &copy->to;
        name_side(work, side->type, side->host, side->device, side->y * side->pitch + side->x,
                  copy->height * side->pitch);
    }
}

void name_copy_3d(struct work *work, const struct cuda_copy_3d *copy) {
    for (int i = 0; copy && i < 2; i++) {
        const struct cuda_copy_3d_side *side = i ? &copy->from : &copy->to;
        size_t layer = side->height * side->pitch;
        name_side(work, side->type, side->host, side->device,
                  side->z * layer + side->y * side->pitch + side->x,
                  copy->depth > 1 ? copy->depth * layer
                                  : copy->width + (copy->height - 1) * side->pitch);
    }
}
