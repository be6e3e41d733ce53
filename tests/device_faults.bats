#!/usr/bin/env bats
# With the Nth driver call failed, for every N: no crash, leak or hang, and an error or the fallback.
load helpers
load helpers/device
load helpers/faults

setup() {
    device_setup
    export SIM_GPUS=2 MMSHIM_THRESHOLD=64K MMSHIM_MANAGED_LIMIT=1M MMSHIM_HOST_LIMIT=1M MMSHIM_LOG=quiet
}

# An error reaches the program only from the call that it made itself. The exception is a
# stream-ordered free, which must know its stream.
only_own_errors() {
    ends_clean
    local retried
    retried=$(sed -En 's/^retried (\w+).*/\1/p' err)
    case $retried:$1 in
    :* | "$1:$1" | LAUNCH:cuLaunchKernel | alloc_managed:cuMemAllocManaged) ;;
    cuMemFreeAsync:cuCtxGet* | cuMemFreeAsync:cuStreamGetCtx) ;;
    *) echo "the program got an error from $retried" ;;
    esac
}

@test "managed blocks, with out-of-memory" {
    for_every_call '' 2 only_own_errors device_faults
}

@test "managed blocks sent at launch, with an unknown error and a pinned fallback" {
    for_every_call '' 999 only_own_errors MMSHIM_PREFETCH=launch MMSHIM_FALLBACK=pinned device_faults
}

@test "pinned blocks, in place and the driver's own" {
    for_every_call '' 2 only_own_errors MMSHIM_PLACEMENT=pinned device_faults
    for_every_call '' 999 only_own_errors MMSHIM_PLACEMENT=pinned SIM_LACKS=pin-in-place device_faults
}

@test "a driver that fails for good" {
    for_every_call + 700 ends_somehow device_faults
    for_every_call + 2 ends_somehow MMSHIM_PLACEMENT=pinned device_faults
}

@test "a free whose wait fails waits again" {
    unset "${!MMSHIM_@}"
    gives managed SIM_FAIL_CALL=cuCtxSynchronize SIM_FAIL_AT=1 device_frees waits
}

@test "a block whose free cannot be placed in its stream is not reused" {
    unset "${!MMSHIM_@}"
    gives managed SIM_FAIL_CALL=cuEventRecord device_pools other_stream
}
