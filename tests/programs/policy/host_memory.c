/* host_memory [ROOT]: the job's MiB on a 64 GiB machine under ROOT, or on this machine. */
#include <stdio.h>

#include "shim/base/host_memory.h"

int main(int argc, char **argv) {
    uint64_t bytes = argc > 1 ? host_memory_under(argv[1], 64ULL << 30) : host_memory_of_job();
    printf("%llu\n", (unsigned long long)bytes >> 20);
    return 0;
}
