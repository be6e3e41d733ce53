/* ROCm 6 does not start unless these calls of libdrm succeed. */
#include "tests/drivers/kfd/mock.h"

#pragma GCC diagnostic ignored "-Wmissing-prototypes" /* they are libdrm's */

/* The leading fields of libdrm's struct amdgpu_gpu_info. */
struct gpu_info {
    uint32_t asic_id;
    uint32_t chip_rev;
    uint32_t chip_external_rev;
    uint32_t family_id;
    uint32_t unused[14];
    uint32_t gpu_counter_freq;
};

EXPORT int amdgpu_query_gpu_info(void *device, struct gpu_info *info) {
    (void)device;
    /* The image code, which hipMallocPitch uses, needs a family and revision that it knows. */
    *info =
        (struct gpu_info){.chip_external_rev = 0x3c, .family_id = 141, .gpu_counter_freq = 100000};
    return 0;
}

EXPORT int amdgpu_device_initialize(int fd, uint32_t *major, uint32_t *minor, void **device) {
    *major = 3;
    *minor = 57;
    (void)fd; /* the caller closes it */
    *device = (void *)(intptr_t)open_render_node();
    return 0;
}

EXPORT int amdgpu_device_deinitialize(void *device) {
    (void)device;
    return 0;
}

EXPORT int amdgpu_device_get_fd(void *device) {
    return (int)(intptr_t)device;
}

EXPORT const char *amdgpu_get_marketing_name(void *device) {
    (void)device;
    return "mock GPU";
}

EXPORT int drmOpenRender(int minor) {
    (void)minor;
    return open_render_node();
}
