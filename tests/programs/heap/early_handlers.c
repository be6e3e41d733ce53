/* A library whose constructor runs before the shim's, and whose fork handlers use the heap. */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

__attribute__((visibility("default"))) uint32_t *watched_words;

static void before(void) {
    watched_words[0] = 100;
    free(malloc(4 << 20));
}

static void in_child(void) {
    watched_words[1] = watched_words[0];
    free(malloc(4 << 20));
}

__attribute__((constructor)) static void at_load(void) {
    pthread_atfork(before, NULL, in_child);
}
