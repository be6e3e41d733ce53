/* A library whose constructor, with the loader's lock held, waits for a thread that allocates. */
#include <pthread.h>
#include <stdlib.h>

__attribute__((visibility("default"))) void *made_by_constructor;

static void *allocate(void *unused) {
    made_by_constructor = malloc(4 << 20);
    return unused;
}

__attribute__((constructor)) static void at_load(void) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, allocate, NULL) == 0)
        pthread_join(thread, NULL);
}
