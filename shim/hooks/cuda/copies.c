/* Copies and memsets. */
#include "shim/hooks/cuda/hooks.h"
#include "shim/hooks/cuda/naming.h"

#define QUEUED_HOOKS(kind, name, parameters, arguments, naming)                                    \
    TWIN_HOOKS(name, _ptsz, parameters, arguments, SUBMIT(kind, stream, arguments, naming))

#define BLOCKING_HOOKS(kind, name, parameters, arguments, naming)                                  \
    TWIN_HOOKS(name, _ptds, parameters, arguments, SUBMIT(kind, NULL, arguments, naming))

/* A call and its Async form, which takes a stream last. */
#define BOTH_HOOKS(kind, name, version, parameters, arguments, naming)                             \
    BLOCKING_HOOKS(kind, name##version, parameters, arguments, naming)                             \
    QUEUED_HOOKS(kind, name##Async##version, (UNPACK parameters, void *stream),                    \
                 (UNPACK arguments, stream), naming)

// NOLINTBEGIN(bugprone-macro-parentheses): these are types
#define COPY_HOOKS(name, version, To, From)                                                        \
    BOTH_HOOKS(WORK_COPY, name, version, (To to, From from, size_t size), (to, from, size),        \
               name_copy(&work, (uintptr_t)to, (uintptr_t)from, size))

COPY_HOOKS(cuMemcpy, , cuda_address, cuda_address)
COPY_HOOKS(cuMemcpyDtoH, _v2, void *, cuda_address)
COPY_HOOKS(cuMemcpyDtoD, _v2, cuda_address, cuda_address)

BLOCKING_HOOKS(WORK_COPY, cuMemcpyHtoD_v2, (cuda_address to, const void *from, size_t size),
               (to, from, size),
               (work.is_upload = true, name_copy(&work, to, (uintptr_t)from, size)))
QUEUED_HOOKS(WORK_COPY, cuMemcpyHtoDAsync_v2,
             (cuda_address to, const void *from, size_t size, void *stream),
             (to, from, size, stream), name_copy(&work, to, (uintptr_t)from, size))

/* Only the blocking memsets have a second version. */
#define MEMSET_FORMS(name, parameters, arguments, size)                                            \
    BLOCKING_HOOKS(WORK_OTHER, name##_v2, parameters, arguments, work_name(&work, to, size))       \
    QUEUED_HOOKS(WORK_OTHER, name##Async, (UNPACK parameters, void *stream),                       \
                 (UNPACK arguments, stream), work_name(&work, to, size))

#define MEMSET_HOOKS(bits, Value)                                                                  \
    MEMSET_FORMS(cuMemsetD##bits, (cuda_address to, Value value, size_t count),                    \
                 (to, value, count), count * sizeof value)                                         \
    MEMSET_FORMS(cuMemsetD2D##bits,                                                                \
                 (cuda_address to, size_t pitch, Value value, size_t width, size_t height),        \
                 (to, pitch, value, width, height), pitch *height)

MEMSET_HOOKS(8, unsigned char)
MEMSET_HOOKS(16, unsigned short)
MEMSET_HOOKS(32, unsigned)
// NOLINTEND(bugprone-macro-parentheses)

QUEUED_HOOKS(WORK_OTHER, cuMemBatchDecompressAsync,
             (void *jobs, size_t count, unsigned flags, size_t *failed, void *stream),
             (jobs, count, flags, failed, stream), work.is_unreadable = true)

BOTH_HOOKS(WORK_COPY, cuMemcpyPeer, ,
           (cuda_address to, void *to_context, cuda_address from, void *from_context, size_t size),
           (to, to_context, from, from_context, size), name_copy(&work, to, from, size))
BOTH_HOOKS(WORK_COPY, cuMemcpy2D, _v2, (const struct cuda_copy_2d *copy), (copy),
           name_copy_2d(&work, copy))
BLOCKING_HOOKS(WORK_COPY, cuMemcpy2DUnaligned_v2, (const struct cuda_copy_2d *copy), (copy),
               name_copy_2d(&work, copy))
BOTH_HOOKS(WORK_COPY, cuMemcpy3D, _v2, (const struct cuda_copy_3d *copy), (copy),
           name_copy_3d(&work, copy))
BOTH_HOOKS(WORK_COPY, cuMemcpy3DPeer, , (const struct cuda_copy_3d *copy), (copy),
           name_copy_3d(&work, copy))

BOTH_HOOKS(WORK_COPY, cuMemcpyHtoA, _v2,
           (void *array, size_t offset, const void *from, size_t size), (array, offset, from, size),
           work_name(&work, (uintptr_t)from, size))
BOTH_HOOKS(WORK_COPY, cuMemcpyAtoH, _v2, (void *to, void *array, size_t offset, size_t size),
           (to, array, offset, size), work_name(&work, (uintptr_t)to, size))
BLOCKING_HOOKS(WORK_COPY, cuMemcpyDtoA_v2,
               (void *array, size_t offset, cuda_address from, size_t size),
               (array, offset, from, size), work_name(&work, from, size))
BLOCKING_HOOKS(WORK_COPY, cuMemcpyAtoD_v2,
               (cuda_address to, void *array, size_t offset, size_t size),
               (to, array, offset, size), work_name(&work, to, size))

static void name_batch(struct work *work, const cuda_address *to, const cuda_address *from,
                       const size_t *sizes, size_t count) {
    for (size_t i = 0; to && from && sizes && i < count; i++)
        name_copy(work, to[i], from[i], sizes[i]);
}

QUEUED_HOOKS(WORK_COPY, cuMemcpyBatchAsync,
             (cuda_address * to, cuda_address *from, size_t *sizes, size_t count, void *attributes,
              size_t *starts, size_t attribute_count, size_t *failed, void *stream),
             (to, from, sizes, count, attributes, starts, attribute_count, failed, stream),
             name_batch(&work, to, from, sizes, count))
QUEUED_HOOKS(WORK_COPY, cuMemcpyBatchAsync_v2,
             (cuda_address * to, cuda_address *from, size_t *sizes, size_t count, void *attributes,
              size_t *starts, size_t attribute_count, void *stream),
             (to, from, sizes, count, attributes, starts, attribute_count, stream),
             name_batch(&work, to, from, sizes, count))

static void name_batch_3d(struct work *work, const struct cuda_batch_copy_3d *copies,
                          size_t count) {
    for (size_t i = 0; copies && i < count; i++) {
        if (copies[i].to.type == CUDA_OPERAND_POINTER)
            work_name(work, copies[i].to.address, 1);
        if (copies[i].from.type == CUDA_OPERAND_POINTER)
            work_name(work, copies[i].from.address, 1);
    }
}

QUEUED_HOOKS(WORK_COPY, cuMemcpy3DBatchAsync,
             (size_t count, struct cuda_batch_copy_3d *copies, size_t *failed, uint64_t flags,
              void *stream),
             (count, copies, failed, flags, stream), name_batch_3d(&work, copies, count))
QUEUED_HOOKS(WORK_COPY, cuMemcpy3DBatchAsync_v2,
             (size_t count, struct cuda_batch_copy_3d *copies, uint64_t flags, void *stream),
             (count, copies, flags, stream), name_batch_3d(&work, copies, count))
