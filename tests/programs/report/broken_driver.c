/* A libcuda.so.1 whose cuInit chatters on stdout, and then crashes, or with HANG set never returns.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int cuInit(unsigned flags);
int cuDeviceGetCount(int *count);

int cuInit(unsigned flags) {
    dprintf(STDOUT_FILENO, "starting with flags %u\n", flags);
    return getenv("HANG") ? pause() : raise(SIGSEGV);
}

int cuDeviceGetCount(int *count) {
    return *count = 0;
}
