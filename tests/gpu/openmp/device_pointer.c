/* An OpenMP target region works on a malloc block: through is_device_ptr with HEAP_IN_PLACE set,
 * which needs the shim, and otherwise through a map clause, which gives the native result. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 4 << 20 };

static void work_in_place(unsigned *words) {
#pragma omp target teams distribute parallel for is_device_ptr(words)
    for (unsigned i = 0; i < COUNT; i++)
        words[i] = words[i] * 2654435761U + i;
}

static void work_on_copy(unsigned *words) {
#pragma omp target teams distribute parallel for map(tofrom : words[:COUNT])
    for (unsigned i = 0; i < COUNT; i++)
        words[i] = words[i] * 2654435761U + i;
}

static int offloads(void) {
    int on_host = 1;
#pragma omp target map(from : on_host)
    on_host = omp_is_initial_device();
    return !on_host;
}

int main(void) {
    unsigned *words = malloc(COUNT * sizeof *words);
    if (!words || !offloads()) {
        fputs(words ? "the target region ran on the host\n" : "out of memory\n", stderr);
        free(words);
        return 1;
    }
    for (unsigned i = 0; i < COUNT; i++)
        words[i] = i ^ (i >> 3);
    if (getenv("HEAP_IN_PLACE"))
        work_in_place(words);
    else
        work_on_copy(words);

    unsigned long long digest = 0;
    for (unsigned i = 0; i < COUNT; i++)
        digest = digest * 1099511628211ULL + words[i];
    printf("digest %016llx\n", digest);
    free(words);
    return 0;
}
