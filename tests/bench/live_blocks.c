/* live_blocks no-gpu|heap|device ROUNDS COUNT...: replaces blocks at random among each COUNT of
 * live ones. For each it prints the least CPU nanoseconds of a free and an allocation, and the
 * resident bytes. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MOST = 100000, SIZE = 4096, REPLACEMENTS = 20000 };

static void *blocks[MOST];
static int (*device_allocate)(void **, size_t), (*device_free)(void *);

static void require(int holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "live_blocks: %s failed\n", what);
        exit(1);
    }
}

static void *driver_call(const char *name) {
    void *call = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), name);
    require(call != NULL, name);
    return call;
}

static void start_gpu(void) {
    void *context;
    require(!((int (*)(unsigned))driver_call("cuInit"))(0) &&
                !((int (*)(void **, unsigned, int))driver_call("cuCtxCreate_v2"))(&context, 0, 0),
            "starting the GPU");
}

static void allocate(void **block) {
    require(device_allocate ? !device_allocate(block, SIZE) : !!(*block = malloc(SIZE)),
            "an allocation");
}

static double cpu_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* Callgrind counts within it. */
static __attribute__((noinline)) double time_replacements(size_t live) {
    static uint64_t random = 1;
    double start = cpu_nanoseconds();
    for (int i = 0; i < REPLACEMENTS; i++) {
        random = random * 6364136223846793005U + 1;
        void **block = &blocks[(random >> 33) % live];
        if (device_free)
            require(!device_free(*block), "a free");
        else
            free(*block);
        allocate(block);
    }
    return (cpu_nanoseconds() - start) / REPLACEMENTS;
}

/* statm's figure is only an estimate. */
static long resident_bytes(void) {
    char line[128];
    long kib = 0;
    FILE *file = fopen("/proc/self/smaps", "r");
    require(file != NULL, "reading smaps");
    while (fgets(line, sizeof line, file)) {
        if (strncmp(line, "Anonymous:", 10) == 0)
            kib += strtol(line + 10, NULL, 10);
    }
    fclose(file);
    return kib * 1024;
}

int main(int argc, char **argv) {
    require(argc > 3, "reading the arguments");
    if (strcmp(argv[1], "no-gpu") != 0)
        start_gpu();
    if (strcmp(argv[1], "device") == 0) {
        device_allocate = driver_call("cuMemAlloc_v2");
        device_free = driver_call("cuMemFree_v2");
    }
    size_t live = 0;
    for (int step = 3; step < argc; step++) {
        size_t wanted = strtoul(argv[step], NULL, 10);
        require(wanted > live && wanted <= MOST, "reading a count of at most 100000");
        while (live < wanted)
            allocate(&blocks[live++]);
        double best = time_replacements(live);
        for (long rounds = strtol(argv[2], NULL, 10); rounds > 1; rounds--) {
            double time = time_replacements(live);
            best = time < best ? time : best;
        }
        printf("%.0f %ld ", best, resident_bytes());
    }
    puts("");
    return 0;
}
