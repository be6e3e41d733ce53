/* Pitched blocks under 2D and 3D copies and memsets, an array and textures. */
#include "common.cuh"

/* The width is no multiple of any pitch. */
constexpr size_t WIDTH = 1001, HEIGHT = 2048, ROW = WIDTH * sizeof(uint32_t);
constexpr size_t COUNT = WIDTH * HEIGHT, BYTES = ROW * HEIGHT;

__global__ void read_textures(uint32_t *out, cudaTextureObject_t plane, cudaTextureObject_t line) {
    EACH_INDEX(i, COUNT) {
        out[i] = scrambled(tex2D<uint32_t>(plane, i % WIDTH + 0.5F, i / WIDTH + 0.5F)) +
                 tex1Dfetch<uint32_t>(line, static_cast<int>(i));
    }
}

static cudaTextureObject_t texture_over(const cudaResourceDesc &resource) {
    cudaTextureDesc sampling = {};
    sampling.addressMode[0] = sampling.addressMode[1] = cudaAddressModeClamp;
    cudaTextureObject_t texture;
    CHECK(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
    return texture;
}

static void sample(Digest &digest, char *image, size_t pitch) {
    uint32_t *line = device_words(COUNT, 2), *out = device_words(COUNT, 3);
    cudaChannelFormatDesc format = cudaCreateChannelDesc<uint32_t>();
    cudaResourceDesc plane = {}, linear = {};
    plane.resType = cudaResourceTypePitch2D;
    plane.res.pitch2D = {image, format, WIDTH, HEIGHT, pitch};
    linear.resType = cudaResourceTypeLinear;
    linear.res.linear = {line, format, BYTES};
    read_textures<<<BLOCKS, THREADS>>>(out, texture_over(plane), texture_over(linear));
    digest.add_device(out, BYTES);

    cudaArray_t array;
    CHECK(cudaMallocArray(&array, &format, WIDTH, HEIGHT));
    CHECK(cudaMemcpy2DToArray(array, 0, 0, image, pitch, ROW, HEIGHT, cudaMemcpyDeviceToDevice));
    CHECK(cudaMemcpy2DFromArray(out, ROW, array, 0, 0, ROW, HEIGHT, cudaMemcpyDeviceToDevice));
    digest.add_device(out, BYTES);
}

static void copy_volume(Digest &digest, uint32_t *host) {
    constexpr size_t depth = 8, rows = HEIGHT / depth;
    cudaPitchedPtr volume, other, packed = make_cudaPitchedPtr(host, ROW, ROW, rows);
    cudaExtent extent = make_cudaExtent(ROW, rows, depth);
    CHECK(cudaMalloc3D(&volume, extent));
    CHECK(cudaMalloc3D(&other, extent));
    auto copy = [&](cudaPitchedPtr to, cudaPitchedPtr from, cudaMemcpyKind kind) {
        cudaMemcpy3DParms parameters = {};
        parameters.dstPtr = to;
        parameters.srcPtr = from;
        parameters.extent = extent;
        parameters.kind = kind;
        CHECK(cudaMemcpy3D(&parameters));
    };
    copy(volume, packed, cudaMemcpyHostToDevice);
    CHECK(cudaMemset3D(volume, 0x3c, make_cudaExtent(100, 50, 3)));
    copy(other, volume, cudaMemcpyDeviceToDevice);
    copy(packed, other, cudaMemcpyDeviceToHost);
    digest.add_host(host, BYTES);
}

int main() {
    uint32_t *host = heap_words(COUNT, 1);
    char *image, *other;
    size_t pitch, other_pitch;
    CHECK(cudaMallocPitch(&image, &pitch, ROW, HEIGHT));
    CHECK(cudaMallocPitch(&other, &other_pitch, ROW, HEIGHT));
    REQUIRE(pitch >= ROW);
    CHECK(cudaMemcpy2D(other, other_pitch, host, ROW, ROW, HEIGHT, cudaMemcpyHostToDevice));
    CHECK(cudaMemset2D(other + 3 * other_pitch + 8, other_pitch, 0x5a, 400, 100));
    CHECK(
        cudaMemcpy2DAsync(image, pitch, other, other_pitch, ROW, HEIGHT, cudaMemcpyDeviceToDevice));
    CHECK(cudaMemset2DAsync(image + 500 * pitch, pitch, 0xa5, 40, 1000));
    CHECK(cudaMemcpy2D(host, ROW, image, pitch, ROW, HEIGHT, cudaMemcpyDeviceToHost));

    Digest digest;
    digest.add_host(host, BYTES);
    sample(digest, image, pitch);
    copy_volume(digest, host);
    CHECK(cudaFree(image));
    CHECK(cudaFree(other));
    free(host);
    digest.print();
}
