/* One release of cuBLAS. Each call gives the release's number. */
int cublasSgemm_v2(void);
int cublasGemmBatchedEx(void);

int cublasSgemm_v2(void) {
    return NUMBER;
}

int cublasGemmBatchedEx(void) {
    return NUMBER;
}
