/* A library that is linked to one release of cuBLAS. */
int cublasSgemm_v2(void);
int cublasGemmBatchedEx(void);
int release_reached(void);

int release_reached(void) {
    int number = cublasSgemm_v2();
    return cublasGemmBatchedEx() == number ? number : -1;
}
