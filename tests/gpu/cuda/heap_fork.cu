/* A forked child gets its own copy of a malloc block that the GPU has used. */
#include "heap.cuh"

#include <sys/wait.h>
#include <unistd.h>

static void be_child(uint32_t *words, int go_ahead) {
    char byte;
    REQUIRE(read(go_ahead, &byte, 1) == 1);
    for (size_t i = 0; i < HEAP_COUNT; i++) {
        REQUIRE(words[i] == scrambled(test_word(i, 1)));
        *static_cast<volatile uint32_t *>(&words[i]) = 0;
    }
    free(words);
    uint32_t *volatile fresh = heap_words(HEAP_COUNT, 2);
    REQUIRE(fresh[5] == test_word(5, 2));
    free(fresh);
    _exit(0);
}

int main() {
    uint32_t *words = heap_words(HEAP_COUNT, 1);
    scramble_on_gpu(words);
    int ends[2];
    CHECK(pipe(ends));
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0) {
        close(ends[1]);
        be_child(words, ends[0]);
    }

    /* The child must not see this, nor the parent the child's zeros. */
    scramble_on_gpu(words);
    REQUIRE(write(ends[1], "", 1) == 1);
    int status;
    REQUIRE(waitpid(child, &status, 0) == child);
    CHECK(status);
    scramble_on_gpu(words);

    Digest digest;
    digest.add_host(words, HEAP_BYTES);
    digest.print();
}
