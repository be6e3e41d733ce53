/* New processes, made while the heap holds blocks that the GPU has used. */
#include <dlfcn.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>

#include "tests/programs/heap/kit.h"

static void change_copy_and_fork_again(uint32_t *block, uint32_t seed, int generations) {
    for (; generations > 0; generations--) {
        EXPECT(host_holds(block, LARGE, seed));
        pid_t child = fork();
        if (child != 0) {
            expect_success_of(child);
            EXPECT(host_holds(block, LARGE, seed));
            return;
        }
        host_fill(block, LARGE, ++seed);
    }
}

static void own_copy(void) {
    start_gpu(0);
    uint32_t *block = used_block(LARGE, 1), *other = used_block(LARGE, 50);
    free(used_block(LARGE, 0));
    int parent_has_written[2];
    EXPECT(pipe(parent_has_written) == 0);
    pid_t child = fork();
    if (child == 0) {
        EXPECT(read(parent_has_written[0], &(char){0}, 1) == 1);
        change_copy_and_fork_again(block, 1, 2);
        host_fill(block, LARGE, 3);
        EXPECT(malloc_usable_size(other) >= LARGE && (other = realloc(other, 3 * LARGE)));
        EXPECT(host_holds(other, LARGE, 50));
        free(other);
        free(block);
        free(memset(malloc(LARGE), 1, LARGE));
        exit(0);
    }
    expect_gpu_reaches(block, LARGE, 2);
    EXPECT(write(parent_has_written[1], "", 1) == 1);
    expect_success_of(child);
    EXPECT(host_holds(block, LARGE, 2));
    expect_gpu_reaches(other, LARGE, 7);
    free(block);
    free(other);
}

/* See early_handlers.c. */
static void beside_handlers(void) {
    uint32_t **watched = dlsym(RTLD_DEFAULT, "watched_words");
    start_gpu(0);
    uint32_t *block = *watched = used_block(LARGE, 0);
    pid_t child = fork();
    if (child == 0)
        _exit(!(block[0] == 100 && block[1] == 100));
    expect_success_of(child);
    EXPECT(block[0] == 100 && block[1] == 1);
}

/* For a threshold of 1. In a child, fork itself writes to every FILE. */
static void with_open_files(void) {
    start_gpu(0);
    uint32_t *tiny = used_block(8, 1);
    FILE *file = fopen("/dev/null", "w");
    EXPECT(file && fputs("text", file) >= 0);
    pid_t child = fork();
    if (child == 0)
        _exit(fclose(file) || !host_holds(tiny, 8, 1));
    expect_success_of(child);
    fclose(file);
    free(tiny);
}

static void fork_briefly(void) {
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    expect_success_of(child);
}

static sem_t go_on;

static void *allocate_with_file_locked(void *file) {
    flockfile(file);
    sem_post(&go_on);
    usleep(400000);
    free(malloc(LARGE));
    funlockfile(file);
    return NULL;
}

static void *flush_all(void *unused) {
    fflush(NULL);
    return unused;
}

/* fork needs the list of files. A flush holds that and waits for a file, whose holder allocates, as
 * getline does. */
static void beside_stdio(void) {
    pthread_t holder, flusher;
    start_gpu(0);
    sem_init(&go_on, 0, 0);
    EXPECT(pthread_create(&holder, NULL, allocate_with_file_locked, fopen("/dev/null", "w")) == 0);
    sem_wait(&go_on);
    EXPECT(pthread_create(&flusher, NULL, flush_all, NULL) == 0);
    usleep(200000);
    fork_briefly();
    EXPECT(pthread_join(holder, NULL) == 0 && pthread_join(flusher, NULL) == 0);
    on_another_thread(flush_all, NULL);
}

/* With one thread, glibc's fork does not unlock the list of files for the shim. */
static void stdio_in_child(void) {
    pid_t child = fork();
    if (child == 0) {
        alarm(10);
        on_another_thread(flush_all, NULL);
        _exit(0);
    }
    expect_success_of(child);
    on_another_thread(flush_all, NULL);
}

static void *slow_to_copy;

static void stall(int number) {
    (void)number;
    sem_post(&go_on);
    sleep(4);
    // NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): a bare system call
    mprotect(slow_to_copy, LARGE, PROT_READ | PROT_WRITE);
}

static void *allocate_during_fork(void *unused) {
    sem_wait(&go_on);
    puts(memory_kind(ADDRESS(malloc(LARGE))));
    return unused;
}

/* Gigabytes make a fork last seconds; here a fault in the copy of a managed block does. */
static void beside_slow_fork(void) {
    pthread_t thread;
    start_gpu(0);
    sem_init(&go_on, 0, 0);
    signal(SIGSEGV, stall);
    EXPECT(mprotect(slow_to_copy = used_block(LARGE, 1), LARGE, PROT_NONE) == 0);
    EXPECT(pthread_create(&thread, NULL, allocate_during_fork, NULL) == 0);
    fork_briefly();
    pthread_join(thread, NULL);
}

static int count_mappings(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    int lines = 0;
    for (int letter; (letter = getc(maps)) != EOF;)
        lines += letter == '\n';
    fclose(maps);
    return lines;
}

/* For a threshold of 4K: more blocks than a process may have mappings, with gaps between them. */
static void with_many_blocks(void) {
    enum { BLOCKS = 100000, SIZE = 4096, GAP_EVERY = 10 };
    static uint32_t *blocks[BLOCKS];
    start_gpu(0);
    for (uint32_t i = 0; i < BLOCKS; i++)
        host_fill(blocks[i] = malloc(SIZE), SIZE, i);
    puts(memory_kind(ADDRESS(blocks[BLOCKS - 1])));
    for (uint32_t i = 0; i < BLOCKS; i += GAP_EVERY)
        free(blocks[i]);
    pid_t child = fork();
    for (uint32_t i = 0; i < BLOCKS; i++)
        EXPECT(i % GAP_EVERY == 0 || host_holds(blocks[i], SIZE, i));
    EXPECT(count_mappings() < BLOCKS / GAP_EVERY / 2);
    if (child == 0)
        _exit(0);
    expect_success_of(child);
}

static void one_fork(void) {
    start_gpu(0);
    uint32_t *block = used_block(4 * MIB, 1);
    free(used_block(8 * MIB, 1));
    fork_briefly();
    free(block);
}

static void spawns(void) {
    char *command[] = {"true", NULL};
    start_gpu(0);
    uint32_t *block = used_block(LARGE, 1);
    pid_t child;
    EXPECT_EQUAL(posix_spawnp(&child, command[0], NULL, NULL, command, environ), 0);
    expect_success_of(child);
    if ((child = vfork()) == 0) {
        execvp(command[0], command);
        _exit(1);
    }
    expect_success_of(child);
    EXPECT(host_holds(block, LARGE, 1));
    expect_gpu_reaches(block, LARGE, 2);
    free(block);
}

MAIN(SCENARIO(own_copy), SCENARIO(beside_handlers), SCENARIO(with_open_files),
     SCENARIO(beside_stdio), SCENARIO(stdio_in_child), SCENARIO(beside_slow_fork),
     SCENARIO(with_many_blocks), SCENARIO(one_fork), SCENARIO(spawns))
