/* What the program had before a call of the malloc family, it has after it. */
#include <dlfcn.h>
#include <signal.h>

#include "tests/programs/heap/kit.h"

/* The size rules out a block from the cache. */
static void churn(void) {
    static size_t size = LARGE;
    void *block = malloc(size += size / 2), *aligned = NULL;
    EXPECT(block && (block = realloc(block, 2 * size)) && malloc_usable_size(block));
    EXPECT(posix_memalign(&aligned, 64, size) == 0);
    free(aligned);
    free(block);
}

static void churn_and_keep_errors(void) {
    EXPECT(!dlsym(RTLD_DEFAULT, "no_such_name"));
    errno = EDOM;
    churn();
    EXPECT_EQUAL(errno, EDOM);
    const char *error = dlerror();
    EXPECT(error && strstr(error, "no_such_name"));
    churn();
    EXPECT(!dlerror());
}

static void errors(void) {
    churn_and_keep_errors();
    start_gpu(0);
    uint32_t *block = used_block(4 * LARGE, 1);
    errno = EDOM;
    free(block);
    EXPECT_EQUAL(errno, EDOM);
    churn_and_keep_errors();
}

static void *expect_context_kept(void *expected) {
    CUcontext current;
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
    CHECK(cuThreadExchangeStreamCaptureMode(&mode));
    churn();
    CHECK(cuCtxGetCurrent(&current));
    CHECK(cuThreadExchangeStreamCaptureMode(&mode));
    EXPECT(current == expected && mode == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    return NULL;
}

static void contexts(void) {
    unsigned flags;
    int active;
    CHECK(cuInit(0));
    expect_context_kept(NULL);
    CHECK(cuDevicePrimaryCtxGetState(0, &flags, &active));
    EXPECT(!active);
    CUcontext context = start_gpu(0), popped;
    free(used_block(LARGE, 1));
    expect_context_kept(context);
    on_another_thread(expect_context_kept, NULL);
    CHECK(cuCtxPopCurrent_v2(&popped));
    EXPECT(popped == context);
    expect_context_kept(NULL);
}

static void signals(void) {
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    pthread_sigmask(SIG_SETMASK, &blocked, NULL);
    churn();
    start_gpu(0);
    free(used_block(LARGE, 1));
    pthread_sigmask(SIG_SETMASK, NULL, &blocked);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0)
            EXPECT(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN);
        EXPECT_EQUAL(sigismember(&blocked, number), number == SIGUSR1);
    }
}

static void *churn_when_cancelled(void *finished) {
    pthread_cancel(pthread_self());
    churn();
    *(bool *)finished = true;
    return NULL;
}

static void cancellation(void) {
    bool finished = false;
    on_another_thread(churn_when_cancelled, &finished);
    EXPECT(finished);
    start_gpu(0);
    free(used_block(LARGE, 1));
}

static void *churn_on_thread(void *unused) {
    churn();
    return unused;
}

static void small_stack(void) {
    pthread_attr_t attributes;
    pthread_t thread;
    EXPECT(!pthread_attr_init(&attributes) &&
           !pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN));
    EXPECT(!pthread_create(&thread, &attributes, churn_on_thread, NULL) &&
           !pthread_join(thread, NULL));
}

MAIN(SCENARIO(errors), SCENARIO(contexts), SCENARIO(signals), SCENARIO(cancellation),
     SCENARIO(small_stack))
