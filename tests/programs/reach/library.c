/* A library that `life` opens after its first launch. */
#include <stdint.h>

uint32_t library_data[5000] = {1};
uint32_t library_zeros[50000];
const uint32_t library_constants[5000] = {2, [4999] = 3};
__attribute__((section("tables"))) const uint32_t library_table[5000] = {4, [4999] = 5};
