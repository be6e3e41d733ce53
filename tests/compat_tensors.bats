#!/usr/bin/env bats
# What the pager is told of PyTorch's and ggml's tensors; see tests/programs/compat/spy.c.
load helpers
load helpers/paging

setup() {
    paging_setup
    MOCKS=$BUILD/tests/compat
    # shellcheck disable=SC2034 # for the helpers
    SHIM=$MOCKS/spy.so
}

@test "PyTorch's notices reach both the pager and PyTorch" {
    quietly_gives 'tensor 1000 200 tensor 5000 400 freed 1000' compat_tensors two_devices
}

@test "with the pager off they reach only PyTorch and ggml" {
    quietly_gives '' MMSHIM_PLACEMENT=managed compat_tensors two_devices
    quietly_gives '' MMSHIM_PLACEMENT=managed compat_tensors placed
}

@test "notices for the CPU, from another allocator or for an impossible device are only passed on" {
    quietly_gives 'tensor 1000 200' compat_tensors others
}

@test "a missed notice ends the trust in that device for good, with one message" {
    gives 'tensor 1000 200 distrust 0 tensor 5000 200' compat_tensors missed
    said_once 'do not add up'
}

@test "a pool with an allocator of its own ends the trust before its first tensor" {
    gives 'distrust 0' compat_tensors custom_pool
    said_once 'an allocator of its own'
}

@test "a tensor that comes or goes during a capture keeps every block that it spans" {
    quietly_gives 'tensor 1000 200 keep 3ffe00 keep 400000 keep 600000 tensor 3ffe00 200400 keep 1000 freed 1000 freed 3ffe00' \
        compat_tensors captured
}

@test "a forked child's frees are only passed on" {
    quietly_gives 'tensor 1000 200' compat_tensors forked
}

@test "libc10 may come late under RTLD_LOCAL, and ROCm's allocator is not followed" {
    cp "$MOCKS"/libc10*.so .
    cp libc10_cuda.so libc10_hip.so
    script='import ctypes as c, sys
allocator = c.CDLL(sys.argv[1], c.RTLD_LOCAL)
allocator.torch_allocated(0, c.c_long(0x1000), c.c_long(0x200))
print("%x" % allocator.torch_reported())'
    quietly_gives 'tensor 1000 200 1601' python3 -IS -c "$script" ./libc10_cuda.so
    quietly_gives '1601' python3 -IS -c "$script" ./libc10_hip.so
}

@test "a program that lacks these libraries finds none of their functions" {
    as_without_shim python3 -IS -c 'import ctypes, sys
print([hasattr(ctypes.CDLL(None), name) for name in sys.argv[1:]])' ggml_backend_tensor_alloc \
        cublasSgemmBatched cublasLtMatrixLayoutSetAttribute \
        _ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE
}

@test "a ggml tensor is placed with its padding" {
    quietly_gives 'placed 1000 320' compat_tensors placed
}
