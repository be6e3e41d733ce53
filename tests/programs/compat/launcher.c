/* Stands for any library that launches kernels: a test copies it to that library's name. */
#include "tests/programs/compat/launcher.h"

/* No tail calls, so that this library is on the stack. */
int launcher_call(int (*function)(void *), void *argument) {
    volatile int status = function(argument);
    return status;
}

int launcher_launch(void *function) {
    uint64_t none = 0;
    void *arguments[] = {&none, &none, &none};
    volatile int status =
        cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, CU_STREAM_PER_THREAD, arguments, NULL);
    return status;
}

int launcher_run(const struct mock_launch *launch) {
    volatile int status = cuLaunchKernel(launch->function, 1, 1, 1, 1, 1, 1, 0, launch->stream,
                                         launch->arguments, NULL);
    return status;
}
