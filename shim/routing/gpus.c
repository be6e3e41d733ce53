#include "shim/routing/gpus.h"

#include <stdlib.h>

#include "shim/base/hash.h"
#include "shim/base/lock.h"
#include "shim/base/log.h"
#include "shim/base/stack.h"
#include "shim/placements/captures.h"
#include "shim/report/tally.h"
#include "shim/routing/decision.h"
#include "shim/routing/heap_limits.h"
#include "shim/routing/process.h"

static atomic_bool started, lost, seen[VENDOR_COUNT][GPU_MAX_DEVICES];
static struct gpu_site last_site; /* guarded by LOCK_BUDGET */

/* What starting the driver for the heap found. */
static struct {
    atomic_bool tried, is_before_program;
    const struct gpu_vendor *vendor;
    int devices;
    bool failed; /* for another reason than that there is no GPU */
    uint64_t visible_devices;
} early;

static uint64_t hash_visible_devices(void) {
    static const char *const names[] = {"CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER",
                                        "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"};
    uint64_t hash = 0;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        for (const char *value = getenv(names[i]); value; value = *value ? value + 1 : NULL)
            hash = hash_word(hash + (i << 8) + (unsigned char)*value + 1);
    }
    return hash;
}

void gpus_check_not_lost(void) {
    if (lost && early.is_before_program)
        log_warn_once("this child cannot use the GPU: a heap block started it before the fork. Set "
                      "malloc = pinned");
}

void gpus_note_start(void) {
    started = true;
    gpus_check_not_lost();
    if (!lost && atomic_exchange(&early.is_before_program, false) &&
        early.visible_devices != hash_visible_devices())
        log_warn_once("the program's choice of GPUs (CUDA_VISIBLE_DEVICES or its kin) comes too "
                      "late: a heap block has started the driver. Set malloc = pinned");
}

bool gpus_started(void) {
    return started;
}

void gpus_note_lost(void) {
    lost = true;
}

static const struct capabilities *note_device(const struct gpu_site *site) {
    const struct capabilities *gpu = gpu_capabilities(site->vendor, site->device);
    if (gpu && !atomic_exchange(&seen[site->vendor->id][site->device], true)) {
        started = true;
        tally_gpu(site->device, gpu_name(site->vendor, site->device), gpu);
        decision_judge_hardware(gpu);
        heap_limits_check_reach();
    }
    return gpu;
}

const struct capabilities *gpus_note_use(const struct gpu_site *site) {
    if (!stack_prepare())
        log_warn_once(
            "libgcc_s.so.1 cannot be loaded, so callers cannot be told apart: the heap is "
            "pinned, never managed, and no library rule matches, not even those for NCCL, "
            "RCCL and UCX. Install it");
    const struct capabilities *gpu = note_device(site);
    if (gpu) {
        lock(LOCK_BUDGET);
        last_site = *site;
        unlock(LOCK_BUDGET);
    }
    return gpu;
}

void gpus_note_site_lost(const struct gpu_site *site) {
    lock(LOCK_BUDGET);
    if (gpu_same_site(&last_site, site))
        last_site.context = NULL;
    unlock(LOCK_BUDGET);
}

bool gpus_current_site(struct gpu_site *site) {
    lock(LOCK_BUDGET);
    *site = last_site;
    unlock(LOCK_BUDGET);
    struct gpu_site own;
    if (site->vendor && site->vendor->locate(NULL, &own) == GPU_OK)
        *site = own;
    return site->vendor != NULL;
}

static void start_driver(void *unused) {
    (void)unused;
    const struct program *program = process_program();
    for (enum vendor id = VENDOR_NONE + 1; id < VENDOR_COUNT && !early.vendor; id++) {
        const struct gpu_vendor *vendor = gpu_vendor(id);
        if (!vendor || (program->vendor != VENDOR_NONE && program->vendor != id))
            continue;
        /* Any other program must have loaded this vendor's library itself. */
        if (!program->uses_gpu && !vendor->bind(false))
            continue;
        /* A program that picks one of several often does so through the environment. */
        if (!started && vendor->may_have_several_devices()) {
            early.devices = GPU_MAX_DEVICES;
            continue;
        }
        bool was_started = atomic_exchange(&started, true);
        early.visible_devices = hash_visible_devices();
        int status = vendor->start(&early.devices);
        early.failed |= status != GPU_OK && status != GPU_NO_DEVICE;
        if (status == GPU_OK && early.devices > 0) {
            early.vendor = vendor;
            early.is_before_program = !was_started;
        } else {
            started = was_started;
        }
    }
}

enum reason gpus_choose_for_heap(bool may_start, struct gpu_site *site) {
    if (gpus_current_site(site))
        return note_device(site) ? REASON_POLICY : REASON_DRIVER_REFUSED;
    if (!may_start)
        return REASON_NO_DEVICE_CHOSEN;
    if (!early.tried) {
        if (!scope_loader_is_free())
            return REASON_UNSAFE_MOMENT;
        lock(LOCK_START);
        if (!early.tried)
            early.tried = scope_run_apart(start_driver, NULL);
        unlock(LOCK_START);
        if (!early.tried)
            return REASON_UNSAFE_MOMENT;
    }
    if (early.devices > 1)
        return REASON_NO_DEVICE_CHOSEN;
    *site = (struct gpu_site){.vendor = early.vendor};
    if (!early.vendor && !early.failed)
        return REASON_NO_GPU;
    return early.vendor && note_device(site) ? REASON_POLICY : REASON_DRIVER_REFUSED;
}

static void create_lasting_site(void *pointer) {
    const struct gpu_site *site = pointer;
    struct gpu_site home;
    gpu_lasting_site(site->vendor, site->device, true, &home);
}

bool gpus_lasting_home(const struct gpu_site *site, bool apart, struct gpu_site *home) {
    static atomic_bool tried[VENDOR_COUNT][GPU_MAX_DEVICES];
    atomic_bool *was_tried = &tried[site->vendor->id][site->device];
    if (site->vendor->create_context && !*was_tried && captures_hold_off()) {
        if (!apart)
            create_lasting_site((void *)site);
        if (!apart ||
            (scope_loader_is_free() && scope_run_apart(create_lasting_site, (void *)site)))
            *was_tried = true;
        captures_allow();
    }
    return gpu_lasting_site(site->vendor, site->device, false, home);
}

bool gpus_has_used(const struct gpu_vendor *vendor, int device) {
    return seen[vendor->id][device];
}
