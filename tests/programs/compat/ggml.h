/* A mock of libggml-base.so. A buffer is the padding that it adds to each tensor. */
#pragma once

#include <stddef.h>

struct ggml_tensor {
    size_t size;
    void *data;
};

int ggml_backend_tensor_alloc(const size_t *buffer, struct ggml_tensor *tensor, void *address);
size_t ggml_backend_buffer_get_alloc_size(const size_t *buffer, const struct ggml_tensor *tensor);
