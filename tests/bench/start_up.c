/* start_up PAIRS PROGRAM NAME=VALUE...: how much later PROGRAM ends with these variables than with
 * none. Prints microseconds: the bare median, then the quartiles of the paired differences. */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>

enum { MAX_PAIRS = 100000 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

static double time_run(char *program, char **environment) {
    pid_t child;
    int status;
    double start = now();
    if (posix_spawn(&child, program, NULL, NULL, (char *[]){program, NULL}, environment) ||
        waitpid(child, &status, 0) != child || status) {
        fprintf(stderr, "%s failed\n", program);
        exit(1);
    }
    return now() - start;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv) {
    static double bare[MAX_PAIRS], delay[MAX_PAIRS];
    size_t pairs = argc > 3 ? strtoul(argv[1], NULL, 10) : 0;
    if (!pairs || pairs > MAX_PAIRS) {
        fprintf(stderr, "usage: start_up PAIRS PROGRAM NAME=VALUE... (1 to %d pairs)\n", MAX_PAIRS);
        return 2;
    }
    char **environments[] = {argv + argc, argv + 3};
    for (size_t i = 0; i < pairs; i++) {
        double times[2];
        /* Each side goes first in half of the pairs. */
        for (size_t turn = i; turn < i + 2; turn++)
            times[turn % 2] = time_run(argv[2], environments[turn % 2]);
        bare[i] = times[0];
        delay[i] = times[1] - times[0];
    }
    qsort(bare, pairs, sizeof *bare, ascending);
    qsort(delay, pairs, sizeof *delay, ascending);
    printf("%.0f %.0f %.0f %.0f\n", bare[pairs / 2], delay[pairs / 4], delay[pairs / 2],
           delay[pairs * 3 / 4]);
    return 0;
}
