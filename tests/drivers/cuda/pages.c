#include "tests/drivers/cuda/pages.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/falloc.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { UNBACKED = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, CLOSE_ON_EXEC = 1 };
enum { DIRT = 0xa5, MOST_SOILED = 256 << 20 };

static int shared_file = -1;

static void insist(bool succeeded) {
    if (!succeeded) {
        perror("sim: the host refused memory");
        abort();
    }
}

static char *map(uintptr_t address, size_t size, int protection, int flags, int file, size_t at) {
    char *memory = mmap((void *)address, size, protection, flags, file, (off_t)at);
    insist(memory != MAP_FAILED);
    return memory;
}

size_t page_size(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

uintptr_t pages_reserve(size_t size, size_t alignment, uintptr_t wish) {
    if (size > SIZE_MAX - alignment)
        return 0;
    char *room = mmap((void *)wish, size + alignment, PROT_NONE, UNBACKED, -1, 0);
    if (room == MAP_FAILED)
        return 0;
    size_t lead = round_up((uintptr_t)room, alignment) - (uintptr_t)room;
    if (lead)
        munmap(room, lead);
    munmap(room + lead + size, alignment - lead);
    return (uintptr_t)room + lead;
}

void pages_cover(uintptr_t address, size_t size) {
    map(address, size, PROT_NONE, UNBACKED | MAP_FIXED, -1, 0);
}

char *pages_private(size_t size) {
    char *memory = map(0, size, PROT_READ | PROT_WRITE, UNBACKED, -1, 0);
    madvise(memory, size, MADV_DONTFORK);
    madvise(memory, size, MADV_HUGEPAGE);
    return memory;
}

char *pages_soil(char *bytes, size_t size) {
    return memset(bytes, DIRT, size < MOST_SOILED ? size : MOST_SOILED);
}

size_t shared_pages_new(size_t size) {
    static size_t end;
    if (shared_file < 0)
        shared_file = (int)syscall(SYS_memfd_create, "simulated-gpu", CLOSE_ON_EXEC);
    end += size;
    insist(ftruncate(shared_file, (off_t)end) == 0);
    return end - size;
}

char *shared_pages_map(size_t offset, size_t size, uintptr_t address, int protection) {
    return map(address, size, protection, MAP_SHARED | (address ? MAP_FIXED : 0), shared_file,
               offset);
}

void shared_pages_drop(size_t offset, size_t size) {
    fallocate(shared_file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)size);
}

bool pages_are_mapped(uintptr_t address, size_t size) {
    size_t lead = address % page_size();
    return size <= UINTPTR_MAX - address &&
           syscall(SYS_msync, address - lead, size + lead, MS_ASYNC) == 0;
}

bool page_is_readable(uintptr_t address) {
    char byte;
    struct iovec to = {&byte, 1}, from = {(void *)address, 1};
    if (syscall(SYS_process_vm_readv, getpid(), &to, 1UL, &from, 1UL, 0UL) == 1)
        return true;
    /* Emulators and sandboxes may lack that call. */
    return errno != EFAULT && pages_are_mapped(address, 1);
}

CUresult export_descriptor(int *descriptor) {
    return GIVE(descriptor, open("/dev/null", O_RDONLY | O_CLOEXEC));
}
