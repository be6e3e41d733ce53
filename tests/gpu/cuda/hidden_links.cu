/* A kernel with no arguments follows links from a global, to its own blocks and to a product's. */
#include "products.cuh"

constexpr int COUNT = 8;

struct Link {
    uint32_t *words;
    const Link *next;
};

__device__ const Link *first_link;

__global__ void blend_along_links() {
    for (const Link *link = first_link; link->next; link = link->next) {
        EACH_INDEX(i, BLOCK_WORDS) {
            link->next->words[i] = scrambled(link->next->words[i]) + link->words[i];
        }
    }
}

__global__ void prepend(Link *link, void *words) {
    *link = {static_cast<uint32_t *>(words), first_link};
    first_link = link;
}

int main() {
    Products products;
    uint32_t *blocks[COUNT];
    Link *links;
    CHECK(cudaMalloc(&links, (COUNT + 1) * sizeof *links));
    for (int i = 0; i < COUNT; i++) {
        blocks[i] = device_words(BLOCK_WORDS, i);
        prepend<<<1, 1>>>(&links[i], blocks[i]);
    }
    prepend<<<1, 1>>>(&links[COUNT], products.states[1]);
    for (int round = 0; round < ROUNDS; round++) {
        products.queue();
        blend_along_links<<<BLOCKS, THREADS>>>();
        scramble<<<BLOCKS, THREADS>>>(blocks[round % COUNT], BLOCK_WORDS);
    }
    products.finish(blocks);
}
