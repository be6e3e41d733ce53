/* The entry point, and the requests that have fixed answers. */
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <time.h>

#include "tests/drivers/kfd/mock.h"

enum { MAX_EVENTS = 4096 };

/* The arguments of unmap have the same layout. */
static int map_memory(struct kfd_ioctl_map_memory_to_gpu_args *args) {
    args->n_success = args->n_devices;
    return 0;
}

static int create_event(struct kfd_ioctl_create_event_args *args) {
    static uint32_t next_id = 1;
    uint32_t id = __atomic_fetch_add(&next_id, 1, __ATOMIC_RELAXED) % MAX_EVENTS;
    args->event_id = id;
    args->event_slot_index = id;
    args->event_trigger_data = id;
    args->event_page_offset = DUMMY_MMAP_OFFSET;
    return 0;
}

/* No event ever fires: after a timeout the runtime reads its signal again. */
static int wait_events(struct kfd_ioctl_wait_events_args *args) {
    usleep(200);
    args->wait_result = KFD_IOC_WAIT_RESULT_TIMEOUT;
    return 0;
}

static int get_version(struct kfd_ioctl_get_version_args *args) {
    args->major_version = 1;
    args->minor_version = 11;
    return 0;
}

static int get_apertures(struct kfd_ioctl_get_process_apertures_new_args *args) {
    struct kfd_process_device_apertures *apertures = (void *)args->kfd_process_device_apertures_ptr;
    args->num_of_nodes = count_gpus();
    for (uint32_t i = 0; apertures && i < args->num_of_nodes; i++) {
        apertures[i] = (struct kfd_process_device_apertures){
            .lds_base = 1ull << 48,
            .lds_limit = (1ull << 48) + UINT32_MAX,
            .scratch_base = 2ull << 48,
            .scratch_limit = (2ull << 48) + UINT32_MAX,
            .gpuvm_base = 0x10000,
            .gpuvm_limit = (1ull << 47) - 1,
            .gpu_id = FIRST_GPU_ID + i,
        };
    }
    return 0;
}

static int get_clock_counters(struct kfd_ioctl_get_clock_counters_args *args) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    args->system_clock_freq = 1000000000;
    args->system_clock_counter = now.tv_sec * args->system_clock_freq + now.tv_nsec;
    args->gpu_clock_counter = args->system_clock_counter;
    args->cpu_clock_counter = args->system_clock_counter;
    return 0;
}

static int get_tile_config(struct kfd_ioctl_get_tile_config_args *args) {
    args->gb_addr_config = 0x2a114042; /* ROCm 6's image code needs a valid one */
    args->num_tile_configs = 0;
    args->num_macro_tile_configs = 0;
    return 0;
}

/* Matches on the number alone, since argument sizes differ between ROCm releases. */
static int kfd_ioctl(unsigned long request, void *args) {
    switch (_IOC_NR(request)) {
    case _IOC_NR(AMDKFD_IOC_GET_VERSION):
        return get_version(args);
    case _IOC_NR(AMDKFD_IOC_GET_PROCESS_APERTURES_NEW):
        return get_apertures(args);
    case _IOC_NR(AMDKFD_IOC_GET_CLOCK_COUNTERS):
        return get_clock_counters(args);
    case _IOC_NR(AMDKFD_IOC_GET_TILE_CONFIG):
        return get_tile_config(args);
    case _IOC_NR(AMDKFD_IOC_ALLOC_MEMORY_OF_GPU):
        return alloc_memory(args);
    case _IOC_NR(AMDKFD_IOC_FREE_MEMORY_OF_GPU):
        return free_memory(args);
    case _IOC_NR(AMDKFD_IOC_AVAILABLE_MEMORY):
        return available_memory(args);
    case _IOC_NR(AMDKFD_IOC_MAP_MEMORY_TO_GPU):
    case _IOC_NR(AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU):
        return map_memory(args);
    case _IOC_NR(AMDKFD_IOC_CREATE_EVENT):
        return create_event(args);
    case _IOC_NR(AMDKFD_IOC_WAIT_EVENTS):
        return wait_events(args);
    case _IOC_NR(AMDKFD_IOC_CREATE_QUEUE):
        return create_queue(args);
    case _IOC_NR(AMDKFD_IOC_DESTROY_QUEUE):
        return destroy_queue(args);
    case _IOC_NR(AMDKFD_IOC_SET_XNACK_MODE):
        return set_xnack_mode(args);
    case _IOC_NR(AMDKFD_IOC_SVM):
        return svm(args);
    case _IOC_NR(AMDKFD_IOC_ACQUIRE_VM):
    case _IOC_NR(AMDKFD_IOC_SET_MEMORY_POLICY):
    case _IOC_NR(AMDKFD_IOC_SET_TRAP_HANDLER):
    case _IOC_NR(AMDKFD_IOC_SET_SCRATCH_BACKING_VA):
    case _IOC_NR(AMDKFD_IOC_DESTROY_EVENT):
    case _IOC_NR(AMDKFD_IOC_SET_EVENT):
    case _IOC_NR(AMDKFD_IOC_RESET_EVENT):
    case _IOC_NR(AMDKFD_IOC_UPDATE_QUEUE):
    case _IOC_NR(AMDKFD_IOC_SET_CU_MASK):
        return 0;
    default:
        LOG("unhandled ioctl %#lx\n", _IOC_NR(request));
        return fail(EINVAL);
    }
}

EXPORT int ioctl(int fd, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    void *args = va_arg(rest, void *);
    va_end(rest);
    if (!is_kfd(fd))
        return (int)syscall(SYS_ioctl, fd, request, args);
    return kfd_ioctl(request, args);
}
