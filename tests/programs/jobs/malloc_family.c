/* Prints what kind of memory each call gave. No allocator replaces all of them, so behind one the
 * shim still gets some calls, with blocks that the allocator made or will free. */
#include "driver.h"

#include <malloc.h>
#include <string.h>

static void use(const char *form, void *block) {
    require(block != NULL && malloc_usable_size(block) >= BLOCK_BYTES, form);
    memset(block, 1, BLOCK_BYTES);
    printf("%s %s\n", form, kind_of((uintptr_t)block));
    free(block);
}

static void use_grown(const char *form, char *block) {
    require(block != NULL && strcmp(block, form) == 0, "contents");
    use(form, block);
}

int main(void) {
    start_driver();
    use("malloc", malloc(BLOCK_BYTES));
    use("calloc", calloc(BLOCK_BYTES, 1));
    use_grown("realloc", realloc(strdup("realloc"), BLOCK_BYTES));
    use_grown("reallocarray", reallocarray(strdup("reallocarray"), BLOCK_BYTES / 8, 8));
    use("aligned_alloc", aligned_alloc(4096, BLOCK_BYTES));
    use("memalign", memalign(4096, BLOCK_BYTES));
    use("valloc", valloc(BLOCK_BYTES));
    void *block = NULL;
    require(posix_memalign(&block, 4096, BLOCK_BYTES) == 0, "posix_memalign");
    use("posix_memalign", block);
    return 0;
}
