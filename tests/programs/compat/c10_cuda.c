#include <pthread.h>

#include "tests/programs/compat/torch.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static size_t totals[INT8_MAX + 1];

static void report(int device, uint64_t address, int64_t change) {
    pthread_mutex_lock(&lock);
    size_t total = totals[device] += (size_t)change;
    torch_report((void *)address, change, total, total,
                 (struct torch_device){TORCH_CUDA, (int8_t)device});
    pthread_mutex_unlock(&lock);
}

void torch_allocated(int device, uint64_t address, size_t size) {
    report(device, address, (int64_t)size);
}

void torch_freed(int device, uint64_t address, size_t size) {
    report(device, address, -(int64_t)size);
}

void torch_skip_notice(int device, int64_t change) {
    pthread_mutex_lock(&lock);
    totals[device] += (size_t)change;
    pthread_mutex_unlock(&lock);
}

void *torch_allocate_segment(void *allocator, size_t size) {
    (void)allocator;
    return (void *)size;
}
