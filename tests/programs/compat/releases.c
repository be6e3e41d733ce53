/* Takes steps of two words each:
 *   local PATH, global PATH  loads a library, and prints the release that it reaches
 *   busy PATH                loads one, and has a thread call it from now on
 *   find PATH                looks a product up in a release; each later step first calls that */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef int call(void);

static atomic_bool is_busy;

static call *load(const char *path, int scope, const char *name) {
    void *library = dlopen(path, RTLD_NOW | scope);
    call *function = library ? (call *)dlsym(library, name) : NULL;
    if (!function)
        exit(2);
    return function;
}

static void *keep_calling(void *function) {
    while (((call *)function)())
        is_busy = true;
    return NULL;
}

int main(int count, char **words) {
    call *found = NULL;
    for (int at = 1; at + 1 < count; at += 2) {
        const char *step = words[at], *path = words[at + 1];
        if (!strcmp(step, "find")) {
            found = load(path, RTLD_LOCAL, "cublasSgemm_v2");
            continue;
        }
        call *reached =
            load(path, strcmp(step, "global") ? RTLD_LOCAL : RTLD_GLOBAL, "release_reached");
        if (found)
            printf("found:%d ", found());
        printf("%d ", reached());
        pthread_t thread;
        if (!strcmp(step, "busy") &&
            pthread_create(&thread, NULL, keep_calling, (void *)reached) == 0) {
            while (!is_busy)
                continue;
        }
    }
    puts("done");
}
