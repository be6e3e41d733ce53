#include "tests/programs/compat/ggml.h"

int ggml_backend_tensor_alloc(const size_t *buffer, struct ggml_tensor *tensor, void *address) {
    (void)buffer;
    tensor->data = address;
    return 0;
}

size_t ggml_backend_buffer_get_alloc_size(const size_t *buffer, const struct ggml_tensor *tensor) {
    return tensor->size + *buffer;
}
