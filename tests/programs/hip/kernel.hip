/* A real fat binary. It declares the little of HIP that it uses, so that plain clang builds it.
 * -DMANAGED_VARIABLE adds a __managed__ variable, which starts HIP from a constructor. */
using size_t = unsigned long;
using hipStream_t = struct ihipStream_t *;

struct dim3 {
    unsigned x, y, z;
    __attribute__((host, device)) dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1)
        : x(x), y(y), z(z) {
    }
};

extern "C" {
int __hipPushCallConfiguration(dim3 grid, dim3 block, size_t shared = 0, hipStream_t stream = 0);
int hipLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared,
                    hipStream_t stream);
int hipGetLastError();
}

#ifdef MANAGED_VARIABLE
__attribute__((managed)) __attribute__((device)) int counter = 3;
#endif

extern "C" __attribute__((global)) void set_flag(int *flag) {
#ifdef MANAGED_VARIABLE
    counter++;
#endif
    if (flag)
        *flag = 1;
}

extern "C" int launch(void *block, hipStream_t stream) {
    set_flag<<<1, 1, 0, stream>>>(static_cast<int *>(block));
    return hipGetLastError();
}
