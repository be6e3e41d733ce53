/* The driver's part of /sys comes from a folder, and its devices are empty memory files. */
#undef _FORTIFY_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "tests/drivers/kfd/mock.h"

#define TOPOLOGY "/sys/devices/virtual/kfd/kfd/topology"
#define PARAMETERS "/sys/module/amdgpu/parameters"

enum { MAX_FD = 1024 };
enum device { NO_DEVICE, KFD, RENDER_NODE };

static _Atomic enum device devices[MAX_FD];

static enum device device_at(int fd) {
    return fd >= 0 && fd < MAX_FD ? devices[fd] : NO_DEVICE;
}

static int open_device(enum device device) {
    int fd = memfd_create("mock-kfd", MFD_CLOEXEC);
    if (fd >= 0 && fd < MAX_FD)
        devices[fd] = device;
    return fd;
}

bool is_kfd(int fd) {
    return device_at(fd) == KFD;
}

int open_render_node(void) {
    return open_device(RENDER_NODE);
}

static const char *skip(const char *path, const char *prefix) {
    return strncmp(path, prefix, strlen(prefix)) == 0 ? path + strlen(prefix) : NULL;
}

static const char *redirect(const char *path, char buffer[PATH_MAX]) {
    const char *rest = skip(path, TOPOLOGY) ? skip(path, TOPOLOGY) : skip(path, PARAMETERS);
    const char *folder = rest ? getenv("MOCK_KFD_TOPOLOGY") : NULL;
    if (!folder)
        return path;
    snprintf(buffer, PATH_MAX, "%s%s", folder, rest);
    return buffer;
}

uint32_t count_gpus(void) {
    char node[PATH_MAX], buffer[PATH_MAX];
    for (uint32_t count = 0;; count++) {
        snprintf(node, sizeof node, TOPOLOGY "/nodes/%u", count + 1);
        if (access(redirect(node, buffer), F_OK) != 0)
            return count;
    }
}

EXPORT FILE *fopen(const char *path, const char *mode) {
    FILE *(*real_fopen)(const char *, const char *) = dlsym(RTLD_NEXT, "fopen");
    char buffer[PATH_MAX];
    return real_fopen(redirect(path, buffer), mode);
}

EXPORT DIR *opendir(const char *path) {
    DIR *(*real_opendir)(const char *) = dlsym(RTLD_NEXT, "opendir");
    char buffer[PATH_MAX];
    return real_opendir(redirect(path, buffer));
}

EXPORT int open(const char *path, int flags, ...) {
    if (strcmp(path, "/dev/kfd") == 0) {
        LOG("open\n");
        return knob("MOCK_KFD_ABSENT", 0) ? fail(ENOENT) : open_device(KFD);
    }
    if (skip(path, "/dev/dri/renderD"))
        return open_render_node();
    va_list rest;
    va_start(rest, flags);
    int mode = va_arg(rest, int);
    va_end(rest);
    char buffer[PATH_MAX];
    return (int)syscall(SYS_openat, AT_FDCWD, redirect(path, buffer), flags, mode);
}

/* What open() becomes in code built with _FORTIFY_SOURCE. */
int __open_2(const char *path, int flags);
EXPORT int __open_2(const char *path, int flags) {
    return open(path, flags, 0);
}

EXPORT int close(int fd) {
    if (device_at(fd) != NO_DEVICE)
        devices[fd] = NO_DEVICE;
    return (int)syscall(SYS_close, fd);
}

/* Device memory, doorbells and event pages are all plain anonymous memory. */
EXPORT void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset) {
    if (device_at(fd) != NO_DEVICE) {
        flags = (flags & MAP_FIXED) | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
        fd = -1;
        offset = 0;
    }
    return (void *)syscall(SYS_mmap, address, size, protection, flags, fd, offset);
}
