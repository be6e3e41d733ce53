/* A list of blocks that a kernel reaches only through pointers in device memory, while other
 * kernels name single blocks and so keep them moving. */
#include "common.cuh"

constexpr size_t BYTES = 32 * MIB, COUNT = 32 * WORDS_PER_MIB - 4;
constexpr uint32_t NODES = 12;

struct Node {
    uint32_t words[COUNT];
    Node *next;
};

__global__ void walk(Node *const *head) {
    for (Node *node = *head; node->next; node = node->next) {
        EACH_INDEX(i, COUNT) {
            node->next->words[i] = scrambled(node->next->words[i]) + node->words[i];
        }
    }
}

int main() {
    Node *nodes[NODES], *first = nullptr, **head;
    for (uint32_t i = 0; i < NODES; i++) {
        nodes[i] = reinterpret_cast<Node *>(device_words(BYTES / sizeof(uint32_t), i));
        CHECK(cudaMemcpy(&nodes[i]->next, &first, sizeof first, cudaMemcpyHostToDevice));
        first = nodes[i];
    }
    CHECK(cudaMalloc(&head, sizeof first));
    CHECK(cudaMemcpy(head, &first, sizeof first, cudaMemcpyHostToDevice));

    for (uint32_t step = 0; step < 3 * NODES; step++) {
        walk<<<BLOCKS, THREADS>>>(head);
        for (int repeat = 0; repeat < 6; repeat++)
            scramble<<<BLOCKS, THREADS>>>(nodes[step * 5 % NODES]->words, COUNT);
    }
    Digest digest;
    for (Node *node : nodes)
        digest.add_device(node->words, sizeof node->words);
    digest.print();
    print_footprint(NODES * BYTES);
}
