/* Says whether small blocks come from glibc's own allocator, by asking glibc for its total. */
#include "driver.h"

#include <malloc.h>

int main(void) {
    enum { COUNT = 1000, BYTES = 1000 };
    /* From libc's handle, as some allocators replace mallinfo too. */
    struct mallinfo (*total)(void) =
        (struct mallinfo(*)(void))dlsym(dlopen("libc.so.6", RTLD_NOW), "mallinfo");
    require(total != NULL, "mallinfo");
    static void *volatile blocks[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        blocks[i] = malloc(BYTES);
    printf("glibc served %s\n", total().uordblks >= COUNT * BYTES ? "yes" : "no");
    for (size_t i = 0; i < COUNT; i++)
        free(blocks[i]);
    return 0;
}
