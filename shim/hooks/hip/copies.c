/* Copies, which may name heap blocks. Of the rarer forms only the asynchronous ones matter. */
#include "shim/gpu/hip/xnack_process.h"
#include "shim/hooks/hip/hooks.h"

/* With XNACK on, ROCm 5 takes all memory that it does not know for one endless block. */
static bool is_in_endless_block(const void *address) {
    int error = hip_error_take();
    void *base;
    size_t size = 0;
    hip.hipMemGetAddressRange(&base, &size, (void *)address);
    hip_error_put(error);
    return size == SIZE_MAX;
}

/* It then returns from a copy before it has finished with such memory, even the stack. The program
 * does not expect that if the mode is the shim's choice. */
static void name_end(struct work *work, const void *address) {
    if (!address)
        return;
    work_name(work, (uintptr_t)address, 0);
    if (!work->must_wait && xnack_was_turned_on() && hip_is_rocm_5())
        work->must_wait = is_in_endless_block(address);
}

static void name_ends(struct work *work, const void *to, const void *from) {
    name_end(work, to);
    name_end(work, from);
}

/* `parameters` and `arguments` leave out the stream, which comes last. */
#define QUEUED(hooks, name, parameters, arguments, naming)                                         \
    hooks(name, (UNPACK parameters, void *stream), (UNPACK arguments, stream),                     \
          SUBMIT(WORK_COPY, stream, (UNPACK arguments, stream), naming))

/* A call and its Async form. */
#define BOTH(hooks, name, parameters, arguments, naming)                                           \
    hooks(name, parameters, arguments, SUBMIT(WORK_COPY, NULL, arguments, naming))                 \
        QUEUED(hooks, name##Async, parameters, arguments, naming)

BOTH(TWIN_HOOKS, hipMemcpy, (void *to, const void *from, size_t size, int kind),
     (to, from, size, kind), name_ends(&work, to, from))
QUEUED(ROUTING_HOOK, hipMemcpyWithStream, (void *to, const void *from, size_t size, int kind),
       (to, from, size, kind), name_ends(&work, to, from))

#define ONE_WAY(call)                                                                              \
    BOTH(ROUTING_HOOK, call, (void *to, void *from, size_t size), (to, from, size),                \
         name_ends(&work, to, from))

ONE_WAY(hipMemcpyHtoD)
ONE_WAY(hipMemcpyDtoH)
ONE_WAY(hipMemcpyDtoD)

BOTH(TWIN_HOOKS, hipMemcpy2D,
     (void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height,
      int kind),
     (to, to_pitch, from, from_pitch, width, height, kind), name_ends(&work, to, from))

QUEUED(ROUTING_HOOK, hipMemcpyPeerAsync,
       (void *to, int to_device, const void *from, int from_device, size_t size),
       (to, to_device, from, from_device, size), name_ends(&work, to, from))
QUEUED(TWIN_HOOKS, hipMemcpyToSymbolAsync,
       (const void *symbol, const void *from, size_t size, size_t offset, int kind),
       (symbol, from, size, offset, kind), name_ends(&work, NULL, from))
QUEUED(TWIN_HOOKS, hipMemcpyFromSymbolAsync,
       (void *to, const void *symbol, size_t size, size_t offset, int kind),
       (to, symbol, size, offset, kind), name_ends(&work, to, NULL))
QUEUED(ROUTING_HOOK, hipMemcpyHtoAAsync,
       (void *array, size_t offset, const void *from, size_t size), (array, offset, from, size),
       name_ends(&work, NULL, from))
QUEUED(ROUTING_HOOK, hipMemcpyAtoHAsync, (void *to, void *array, size_t offset, size_t size),
       (to, array, offset, size), name_ends(&work, to, NULL))
QUEUED(TWIN_HOOKS, hipMemcpy2DToArrayAsync,
       (void *array, size_t x, size_t y, const void *from, size_t pitch, size_t width,
        size_t height, int kind),
       (array, x, y, from, pitch, width, height, kind), name_ends(&work, NULL, from))
QUEUED(TWIN_HOOKS, hipMemcpy2DFromArrayAsync,
       (void *to, size_t pitch, const void *array, size_t x, size_t y, size_t width, size_t height,
        int kind),
       (to, pitch, array, x, y, width, height, kind), name_ends(&work, to, NULL))

#define NAME_FIELD(copy, field)                                                                    \
    ((copy) ? name_ends(&work, (copy)->to.field, (copy)->from.field) : (void)0)
/* An unused one of the two is normally NULL, and at worst costs a wait. */
#define NAME_HOST_AND_DEVICE(copy) (NAME_FIELD(copy, host), NAME_FIELD(copy, device))

QUEUED(TWIN_HOOKS, hipMemcpy3DAsync, (const struct hip_copy_3d *copy), (copy),
       NAME_FIELD(copy, memory.pointer))
QUEUED(ROUTING_HOOK, hipMemcpy3DPeerAsync, (struct hip_peer_copy_3d * copy), (copy),
       NAME_FIELD(copy, memory.pointer))
QUEUED(ROUTING_HOOK, hipMemcpyParam2DAsync, (const struct hip_copy_2d *copy), (copy),
       NAME_HOST_AND_DEVICE(copy))
QUEUED(ROUTING_HOOK, hipDrvMemcpy3DAsync, (const void *copy), (copy),
       hip_is_rocm_5() ? NAME_HOST_AND_DEVICE((const struct hip_5_driver_copy_3d *)copy)
                       : NAME_HOST_AND_DEVICE((const struct hip_driver_copy_3d *)copy))

static void name_batch(struct work *work, void **to, void **from, size_t count) {
    for (size_t i = 0; to && from && i < count; i++)
        name_ends(work, to[i], from[i]);
}

QUEUED(ROUTING_HOOK, hipMemcpyBatchAsync,
       (void **to, void **from, size_t *sizes, size_t count, void *attributes, size_t *starts,
        size_t attribute_count, size_t *failed),
       (to, from, sizes, count, attributes, starts, attribute_count, failed),
       name_batch(&work, to, from, count))

static void name_batch_3d(struct work *work, const struct hip_batch_copy_3d *copies, size_t count) {
    for (size_t i = 0; copies && i < count; i++)
        name_ends(work, copies[i].to.type == HIP_OPERAND_POINTER ? copies[i].to.pointer : NULL,
                  copies[i].from.type == HIP_OPERAND_POINTER ? copies[i].from.pointer : NULL);
}

QUEUED(ROUTING_HOOK, hipMemcpy3DBatchAsync,
       (size_t count, struct hip_batch_copy_3d *copies, size_t *failed, uint64_t flags),
       (count, copies, failed, flags), name_batch_3d(&work, copies, count))
