/* Surroundings in which a message or a fork could harm the job. Run it with host_limit = 4M and
 * placement = pinned, under which each call of `warn` gives a message. */
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>

#include "tests/programs/heap/kit.h"

static void warn(void) {
    CUdeviceptr block;
    start_gpu(0);
    EXPECT_EQUAL(cuMemAlloc_v2(&block, 8 * MIB), CUDA_ERROR_OUT_OF_MEMORY);
}

static void warn_elsewhere(void) {
    EXPECT(chdir("data") == 0);
    warn();
}

static bool is_pending(int signal) {
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, signal);
}

static void redirect_to_closed_pipe(void) {
    int ends[2];
    signal(SIGPIPE, SIG_DFL);
    EXPECT(pipe(ends) == 0 && close(ends[0]) == 0 && dup2(ends[1], STDERR_FILENO) >= 0);
}

static void reader_has_gone(void) {
    redirect_to_closed_pipe();
    warn();
}

static void peer_has_gone(void) {
    int ends[2];
    signal(SIGPIPE, SIG_DFL);
    EXPECT(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && close(ends[0]) == 0);
    EXPECT(dup3(ends[1], STDERR_FILENO, 0) >= 0);
    warn();
}

static void own_signal_stays_pending(void) {
    sigset_t pipe_signal;
    redirect_to_closed_pipe();
    sigemptyset(&pipe_signal);
    sigaddset(&pipe_signal, SIGPIPE);
    EXPECT(sigprocmask(SIG_BLOCK, &pipe_signal, NULL) == 0 && raise(SIGPIPE) == 0);
    warn();
    EXPECT(is_pending(SIGPIPE));
}

static void at_size_limit(void) {
    int file = open("full.log", O_WRONLY | O_CREAT | O_APPEND, 0600);
    EXPECT(ftruncate(file, 4096) == 0 && dup2(file, STDERR_FILENO) >= 0);
    EXPECT(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, 4096}) == 0);
    warn();
}

/* With log = info, so that there are many messages. Prints those after the reader has caught up. */
static void reader_stalls(void) {
    static char text[1 << 20];
    int ends[2];
    EXPECT(pipe2(ends, O_NONBLOCK) == 0);
    while (write(ends[1], text, 4096) > 0)
        continue;
    EXPECT(fcntl(ends[1], F_SETFL, 0) == 0 && dup2(ends[1], STDERR_FILENO) >= 0);
    for (int i = 0; i < 50; i++)
        warn();
    EXPECT(read(ends[0], text, sizeof text) > 0);
    warn();
    printf("%.*s", (int)read(ends[0], text, sizeof text), text);
}

static void data_gets_descriptor_2(void) {
    close(STDERR_FILENO);
    EXPECT_EQUAL(creat("data", 0600), STDERR_FILENO);
    warn();
}

static void redirects(void) {
    EXPECT(freopen("messages", "w", stderr));
    // NOLINTBEGIN(clang-analyzer-*): as Python's subprocess does
    pid_t child = vfork();
    if (child == 0)
        _exit(dup2(STDOUT_FILENO, STDERR_FILENO) < 0);
    // NOLINTEND(clang-analyzer-*)
    expect_success_of(child);
    warn();
}

static volatile sig_atomic_t forks;

// NOLINTBEGIN(bugprone-signal-handler,cert-sig30-c): both are plain system calls
static void interrupt_soon(void) {
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 200}, NULL);
}

static void fork_and_wait(int signal) {
    int error = errno;
    pid_t child = fork();
    if (child == 0)
        _exit(signal != SIGALRM);
    waitpid(child, NULL, 0);
    if (++forks < 200)
        interrupt_soon();
    errno = error;
}
// NOLINTEND(bugprone-signal-handler,cert-sig30-c)

/* With one thread, glibc's fork takes none of its allocator's locks. */
static void forks_in_handler(void) {
    signal(SIGALRM, fork_and_wait);
    interrupt_soon();
    while (forks < 200) {
        void *block = malloc(LARGE);
        EXPECT(malloc_usable_size(block) >= LARGE);
        free(block);
    }
}

/* In MiB: the address space, and what is resident. */
static void measure(size_t *mapped, size_t *resident) {
    FILE *file = fopen("/proc/self/statm", "r");
    char text[128], *rest;
    EXPECT(file && fgets(text, sizeof text, file) && fclose(file) == 0);
    *mapped = strtoull(text, &rest, 10) * (size_t)getpagesize() / MIB;
    *resident = strtoull(rest, NULL, 10) * (size_t)getpagesize() / MIB;
}

static void take_small_blocks(void) {
    for (int i = 0; i < 100000; i++) {
        void *block = i % 4 == 0 ? calloc(1, 16) : i % 4 == 1 ? aligned_alloc(64, 64) : malloc(16);
        EXPECT(block);
        memset(block, 1, 16);
    }
}

static void small_blocks_share_pages(void) {
    size_t mapped, before, after;
    free(malloc(LARGE));
    measure(&mapped, &before);
    take_small_blocks();
    measure(&mapped, &after);
    EXPECT(after < before + 48);
}

static void small_blocks_under_limit(void) {
    size_t mapped, resident;
    measure(&mapped, &resident);
    rlim_t limit = (mapped + 128) * MIB;
    EXPECT(setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit}) == 0);
    take_small_blocks();
}

MAIN(SCENARIO(small_blocks_share_pages), SCENARIO(small_blocks_under_limit), SCENARIO(warn),
     SCENARIO(warn_elsewhere), SCENARIO(reader_has_gone), SCENARIO(peer_has_gone),
     SCENARIO(own_signal_stays_pending), SCENARIO(at_size_limit), SCENARIO(reader_stalls),
     SCENARIO(data_gets_descriptor_2), SCENARIO(redirects), SCENARIO(forks_in_handler))
