/* loader_busy cold|started [PLUGIN]: the first large block is asked for while the loader is locked,
 * by a listing of libraries or by PLUGIN's constructor. Like a default nvcc build, this does not
 * link the driver. */
#include <link.h>
#include <string.h>
#include <unistd.h>

#include "tests/programs/jobs/driver.h"

__attribute__((used, section(".nv_fatbin"))) static const char gpu_code[] = "none";

static int allocate(struct dl_phdr_info *library, size_t size, void *block) {
    (void)library, (void)size;
    free(malloc(BLOCK_BYTES));
    *(void **)block = malloc(BLOCK_BYTES);
    return 1;
}

/* The shim learns from another thread that the loader is free again. */
static const char *kind_of_later_blocks(void) {
    const char *kind = "plain";
    for (int tries = 0; tries < 500 && strcmp(kind, "plain") == 0; tries++) {
        usleep(10000);
        void *block = malloc(BLOCK_BYTES);
        kind = kind_of((uintptr_t)block);
        free(block);
    }
    return kind;
}

int main(int argc, char **argv) {
    void *first = NULL;
    if (strcmp(argv[1], "started") == 0)
        start_driver();
    if (argc > 2)
        first = *(void **)dlsym(dlopen(argv[2], RTLD_NOW), "made_by_constructor");
    else
        dl_iterate_phdr(allocate, &first);
    require(first != NULL, "malloc");
    start_driver();
    printf("%s, %s\n", kind_of((uintptr_t)first), kind_of_later_blocks());
    return 0;
}
