/* paging_known SCENARIO: what else a program does while chunks move beside its known kernels. */
#include <dlfcn.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#include "tests/programs/compat/torch.h"
#include "tests/programs/cuda/paging_kit.h"

enum { CROWD = 12 };

static struct crowd crowd;

/* As OptiX launches: through no hook. */
static void launch_unseen(const char *name, CUdeviceptr words, size_t size, uint32_t value) {
    __typeof__(dlsym) *libc_dlsym = dlvsym(dlopen("libc.so.6", RTLD_NOW), "dlsym", "GLIBC_2.34");
    __typeof__(cuLaunchKernel) *real =
        libc_dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuLaunchKernel");
    CHECK(real(kernel(name), 1, 1, 1, 1, 1, 1, 0, NULL,
               (void *[]){&words, &(uint64_t){WORDS(size)}, &value}, NULL));
}

static void load_engine(void) {
    CHECK(cuCtxSynchronize());
    EXPECT(dlopen("./libnvoptix.so.1", RTLD_NOW));
}

static CUdeviceptr filled_tensor(size_t size) {
    CUdeviceptr tensor = device_block(size);
    torch_allocated(0, tensor, size);
    gpu_fill(tensor, SAMPLE, 1, NULL);
    return tensor;
}

static void engine_fills_dead_memory(void) {
    const size_t size = 12 * MIB;
    CUdeviceptr tensor = filled_tensor(size);
    torch_freed(0, tensor, size);
    crowd_sweep(&crowd, 4, NULL);
    load_engine();
    torch_allocated(0, tensor, size);
    launch_unseen("fill", tensor, size, 5);
    gpu_add(tensor, size, 1, NULL);
    EXPECT(gpu_holds(tensor, size, 6));
}

static void engine_runs_beside(void) {
    crowd_sweep(&crowd, 10, NULL);
    load_engine();
    for (size_t step = 0; step < 4UL * CROWD; step++) {
        gpu_add(crowd.blocks[step % CROWD], SAMPLE, 0, NULL);
        for (size_t i = 0; i < 3UL * CROWD; i++)
            launch_unseen("add_each", crowd.blocks[i % CROWD], SAMPLE, 0);
        CHECK(cuCtxSynchronize());
    }
}

static volatile char *watched;

static void look_late(void *unused) {
    (void)unused;
    usleep(100000);
    (void)*watched;
}

/* A copy cannot start while a callback runs with work behind it. */
static void callback_touches(void) {
    CUstream side = new_stream(CU_STREAM_NON_BLOCKING);
    watched = (char *)device_block(GRANULE);
    for (int round = 0; round < 3; round++) {
        crowd_sweep(&crowd, 2, NULL);
        CHECK(cuLaunchHostFunc(side, look_late, NULL));
        CHECK(launch(kernel("nothing"), side, NULL));
        usleep(20000);
        crowd_sweep(&crowd, 2, NULL);
        CHECK(cuCtxSynchronize());
    }
}

/* The simulated driver blocks SIGSEGV within its calls. */
static void look_in_handler(int number, siginfo_t *info, void *context) {
    (void)number, (void)info;
    if (!sigismember(&((ucontext_t *)context)->uc_sigmask, SIGSEGV))
        (void)*watched;
}

static void handler_touches(void) {
    watched = (char *)device_block(GRANULE);
    struct sigaction action = {.sa_sigaction = look_in_handler,
                               .sa_flags = SA_RESTART | SA_SIGINFO};
    sigaction(SIGALRM, &action, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    for (int round = 0; round < 60; round++) {
        crowd_sweep(&crowd, 1, NULL);
        for (int i = 0; i < 500; i++)
            gpu_add(crowd.blocks[CROWD - 1], sizeof(uint32_t), 0, NULL);
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

/* A tensor dies on the host. Its launches' errors are ignored, as the driver is made to fail. */
static void dies_on_the_host(void) {
    CUdeviceptr tensor = filled_tensor(GRANULE), cell = device_block(sizeof tensor);
    crowd_sweep(&crowd, 4, NULL);
    cuMemcpyHtoD_v2(cell, &tensor, sizeof tensor);
    LAUNCH("add_indirect", NULL, &cell, &(uint64_t){1}, &(uint32_t){0});
    torch_freed(0, tensor, GRANULE);
    for (size_t i = 0; i < 4UL * CROWD; i++)
        LAUNCH("add_each", NULL, &crowd.blocks[i % CROWD], &(uint64_t){1}, &(uint32_t){0});
    exit(0);
}

int main(int argc, char **argv) {
    static const struct scenario scenarios[] = {
        SCENARIO(engine_fills_dead_memory), SCENARIO(engine_runs_beside),
        SCENARIO(callback_touches),         SCENARIO(handler_touches),
        SCENARIO(dies_on_the_host),         {0}};
    start_gpu(0);
    crowd_gather(&crowd, CROWD, NULL);
    int status = run_scenario(scenarios, argc, argv);
    crowd_check_and_free(&crowd);
    return status;
}
