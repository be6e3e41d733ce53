/* Prints what loading the policy costs: allocations, system calls and stack. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/types.h>
#include <ucontext.h>

#include "shim/base/config.h"

static unsigned allocations, opens, maps;
static size_t bytes_read;

void *__libc_malloc(size_t size);
void *malloc(size_t size);
void *malloc(size_t size) {
    allocations++;
    return __libc_malloc(size);
}

int __real_open(const char *path, int flags), __wrap_open(const char *path, int flags);
int __wrap_open(const char *path, int flags) {
    opens++;
    return __real_open(path, flags);
}

ssize_t __real_read(int fd, void *to, size_t size), __wrap_read(int fd, void *to, size_t size);
ssize_t __wrap_read(int fd, void *to, size_t size) {
    ssize_t got = __real_read(fd, to, size);
    bytes_read += got > 0 ? (size_t)got : 0;
    return got;
}

void *__real_mmap(void *at, size_t size, int protection, int flags, int fd, off_t offset);
void *__wrap_mmap(void *at, size_t size, int protection, int flags, int fd, off_t offset);
void *__wrap_mmap(void *at, size_t size, int protection, int flags, int fd, off_t offset) {
    maps++;
    return __real_mmap(at, size, protection, flags, fd, offset);
}

static bool good;

static void load(void) {
    static struct policy policy;
    static char message[CONFIG_MAX_MESSAGE];
    good = config_load(&policy, message);
}

int main(void) {
    enum { PAINT = 0x5a };
    static char stack[64 * 1024];
    static ucontext_t caller, callee;
    memset(stack, PAINT, sizeof stack);
    getcontext(&callee);
    callee.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    callee.uc_link = &caller;
    makecontext(&callee, load, 0);
    allocations = 0;
    errno = EDOM;
    swapcontext(&caller, &callee);
    bool errno_kept = errno == EDOM;

    size_t untouched = 0;
    while (stack[untouched] == PAINT)
        untouched++;
    printf("good=%d errno_kept=%d allocations=%u opens=%u maps=%u read=%zu stack=%zu\n", good,
           errno_kept, allocations, opens, maps, bytes_read, sizeof stack - untouched);
    return 0;
}
