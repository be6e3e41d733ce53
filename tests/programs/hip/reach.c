/* Names ordinary memory of each kind, and launches a kernel that has none of it for an argument. */
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "tests/programs/hip/support.h"

enum { SIZE = 64 << 10 };

static char global[SIZE];
static const char constant[SIZE] = {1};

/* By its middle, as the runtime pins its own small blocks, which may share a page with an end. */
static char *kind(const char *name, const void *memory) {
    EXPECT(memory && memory != MAP_FAILED);
    char *middle = named(name, (char *)memory + SIZE / 2);
    SHOW(*(volatile char *)middle);
    return middle;
}

static void launch_and_wait(const char *what) {
    SAY("launching %s", what);
    CHECK(launch(NULL, NULL));
    CHECK(hipDeviceSynchronize());
    SAY("launched %s", what);
}

static void *on_thread(void *unused) {
    char local[SIZE];
    kind("thread_stack", memset(local, 1, SIZE));
    launch_and_wait("again");
    return unused;
}

/* With no flag but MAP_FIXED, a busy machine would see the old pages cleared and stay pinned. */
static char *new_mapping(void *address) {
    char *memory = mmap(address, SIZE, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED | MAP_STACK : 0), -1, 0);
    EXPECT(memory != MAP_FAILED);
    return memset(memory, 1, SIZE);
}

int main(void) {
    char local[SIZE], *mapping = new_mapping(NULL), *small = malloc(SIZE);
    int file = open("mapped", O_RDWR | O_CREAT, 0600);
    EXPECT(small && write(file, mapping, SIZE) == SIZE);
    kind("stack", memset(local, 1, SIZE));
    kind("global", memset(global, 1, SIZE));
    kind("constant", constant);
    kind("small", memset(small, 1, SIZE));
    kind("mapping", mapping);
    kind("file", mmap(NULL, SIZE, PROT_READ, MAP_PRIVATE, file, 0));
    launch_and_wait("first");

    pthread_t thread;
    kind("new_mapping", new_mapping(mapping));
    EXPECT(pthread_create(&thread, NULL, on_thread, NULL) == 0 && pthread_join(thread, NULL) == 0);
    void *on_device;
    CHECK(hipHostRegister(small, SIZE, 0));
    CHECK(hipHostGetDevicePointer(&on_device, small, 0));
    CHECK(hipHostUnregister(small));
    free(small);
    return 0;
}
