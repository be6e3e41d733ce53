/* Kernels write blocks by name, and others read them through texture objects. */
#include "products.cuh"

constexpr int COUNT = 8;

__global__ void blend_texture(uint32_t *into, cudaTextureObject_t from) {
    EACH_INDEX(i, BLOCK_WORDS) {
        into[i] = scrambled(into[i]) + tex1Dfetch<uint32_t>(from, static_cast<int>(i));
    }
}

static cudaTextureObject_t texture_of(uint32_t *words) {
    cudaResourceDesc resource = {};
    resource.resType = cudaResourceTypeLinear;
    resource.res.linear.devPtr = words;
    resource.res.linear.desc = cudaCreateChannelDesc<uint32_t>();
    resource.res.linear.sizeInBytes = BLOCK_BYTES;
    cudaTextureDesc reading = {};
    cudaTextureObject_t texture;
    CHECK(cudaCreateTextureObject(&texture, &resource, &reading, nullptr));
    return texture;
}

int main() {
    Products products;
    uint32_t *blocks[COUNT];
    cudaTextureObject_t textures[COUNT];
    for (int i = 0; i < COUNT; i++) {
        blocks[i] = device_words(BLOCK_WORDS, i);
        textures[i] = texture_of(blocks[i]);
    }
    for (int round = 0; round < ROUNDS; round++) {
        products.queue();
        for (int i = 0; i < COUNT; i++)
            blend_texture<<<BLOCKS, THREADS>>>(blocks[i], textures[(i + 3) % COUNT]);
    }
    products.finish(blocks);
}
