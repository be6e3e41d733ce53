/* Mocks of libc10.so and libc10_cuda.so, which send tensor notices as PyTorch's do. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct torch_device {
    int8_t type, index;
};

enum { TORCH_CPU, TORCH_CUDA };

/* libc10.so */
void torch_report(
    void *address, int64_t change, size_t allocated, size_t reserved,
    struct torch_device device) __asm__("_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");
/* The sum of every argument that has reached it. */
uint64_t torch_reported(void);

/* libc10_cuda.so. The caller lays the tensors out in blocks of its own. */
void torch_allocated(int device, uint64_t address, size_t size);
void torch_freed(int device, uint64_t address, size_t size);
/* Changes the device's total with no notice. */
void torch_skip_notice(int device, int64_t change);
/* Asks a MemPool's own allocator for a segment, which gives back `size`. */
void *torch_allocate_segment(void *allocator, size_t size) __asm__(
    "_ZN5torch4cuda22CUDAPluggableAllocator22CUDAPluggableAllocator9raw_allocEm");
