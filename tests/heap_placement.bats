#!/usr/bin/env bats
# Where `malloc = ...` puts a block. A pair of kinds is before and after the block's first launch.
load helpers
load helpers/sim
load helpers/heap

# on PLATFORM POLICY
on() {
    as_executable placement after_start SIM_PLATFORM="$1" MMSHIM_MALLOC="$2" "${@:3}"
}

@test "without the shim, or with malloc = native, a kernel faults on a malloc block" {
    run ! bounded "$HEAP/placement" after_start
    assert_contains "$output" 'gave 700'
    on discrete native
    assert_contains "$stderr" 'gave 700'
}

@test "auto: managed on a discrete card, with no advice and one prefetch, at the launch" {
    on discrete auto
    gives 'managed, managed'
    sim_logged '^cuMemAdvise' 0
    sim_logged '^cuMemPrefetchAsync.* device=0 stream=legacy' 1
}

@test "auto and system: ordinary memory with hints where the GPU reaches that" {
    for platform in hmm grace-hopper; do
        for policy in auto system; do
            on $platform $policy MMSHIM_ADVISE=preferred-device
            gives 'unknown, unknown'
            sim_logged '^cuMem(AllocManaged|HostRegister)|^cuCtxCreate' 0
            sim_logged '^cuMemAdvise.* -> 0 ' 1
            sim_logged '^cuMemPrefetchAsync.* -> 0 ' 1
        done
    done
}

@test "auto: pinned at the launch, silently and with no hint, where managed memory is unsafe or lacking" {
    for platform in no-concurrent no-managed; do
        on $platform auto MMSHIM_ADVISE=preferred-device
        gives 'unknown, host'
        sim_logged '^cuMem(AllocManaged|Advise|Prefetch)' 0
    done
}

@test "managed: as asked where it can be; elsewhere pinned, with one message, or 78 under strict" {
    for platform in discrete hmm grace-hopper; do
        on $platform managed
        gives 'managed, managed'
    done
    for platform in no-concurrent no-managed; do
        on $platform managed
        gives_and_says 'unknown, host' 'malloc blocks cannot be managed, as .*: they are pinned'
        on $platform managed MMSHIM_STRICT=on MMSHIM_PLACEMENT=native
        assert_status 78
    done
}

@test "pinned: pinned in place on every platform" {
    for platform in discrete hmm grace-hopper no-concurrent no-managed; do
        on $platform pinned
        gives 'unknown, host'
        sim_logged '^cuMemAllocManaged' 0
    done
}

@test "system: pinned, with one message, where the GPU cannot reach ordinary memory" {
    for platform in discrete no-concurrent no-managed; do
        on $platform system
        gives_and_says 'unknown, host' 'malloc blocks cannot be system, as .*: they are pinned'
    done
}

@test "managed_limit = 0: the heap never asks for managed memory, nor starts the GPU" {
    as_executable placement before_start MMSHIM_MANAGED_LIMIT=0
    gives 'unknown, host'
    sim_logged '^cuMemAllocManaged' 0
    sim_logged '^cuInit' 1
}

@test "a block from before the GPU starts is managed in a GPU executable, and pinned elsewhere" {
    as_executable placement before_start
    gives 'managed, managed'
    for policy in auto managed; do
        as_plugin placement before_start MMSHIM_MALLOC=$policy
        gives 'unknown, host'
        sim_logged '^cuInit' 1
    done
}

@test "in an interpreter, only an explicit managed applies once the GPU has started" {
    as_plugin placement after_start
    gives 'unknown, host'
    as_plugin placement after_start MMSHIM_MALLOC=managed
    gives 'managed, managed'
}

@test "with two GPUs, blocks are pinned until one is chosen, and the other gets no context" {
    for visible in SIM_GPUS=2 CUDA_VISIBLE_DEVICES=0,1; do
        as_executable placement before_choosing_second_gpu SIM_GPUS=2 $visible
        gives $'unknown, host\nmanaged, managed'
        sim_logged '^cu(CtxCreate|DevicePrimaryCtxRetain).* device=0' 0
    done
}

@test "in a GPU executable, a pointer inside a block works too" {
    for setting in MMSHIM_MALLOC=auto MMSHIM_MALLOC=pinned SIM_PLATFORM=no-managed; do
        as_executable placement nested_pointer $setting
        gives ''
    done
}

@test "in an interpreter, a launch pins the block that it points into, and no other" {
    for policy in auto pinned; do
        as_plugin placement named_from_inside MMSHIM_MALLOC=$policy
        gives 'host, unknown'
    done
}

@test "where a launch cannot be read, an explicit policy pins every block" {
    use_sim 12020
    as_plugin placement named_from_inside MMSHIM_MALLOC=pinned
    gives 'host, host'
}

@test "a copy pins a block under pinned, and not under auto" {
    for way in as_executable as_plugin; do
        $way placement named_by_copy MMSHIM_MALLOC=pinned
        gives host
        $way placement named_by_copy SIM_PLATFORM=no-managed MMSHIM_PLACEMENT=native
        gives unknown
    done
}

@test "the threshold is inclusive, and calloc is judged by the product" {
    as_executable placement at_threshold
    gives 'unknown, managed, managed'
}

@test "past a limit, malloc gives ordinary memory and one message; freed blocks make room again" {
    as_executable placement past_limit MMSHIM_MANAGED_LIMIT=8M
    gives_and_says $'managed, managed, host\nmanaged, managed, host' 'would pass managed_limit'
    as_executable placement past_limit MMSHIM_HOST_LIMIT=8M MMSHIM_MALLOC=pinned
    gives_and_says $'host, host, unknown\nhost, host, unknown' 'would pass host_limit'
}

@test "where host_limit has room for one block, it goes to the one that the launch names" {
    as_executable placement named_before_bystander MMSHIM_MALLOC=pinned MMSHIM_HOST_LIMIT=4M
    gives_and_says '' 'would pass host_limit'
}

@test "when the driver refuses managed memory the block is pinned; when it refuses that, it says so" {
    on discrete auto SIM_FAIL_CALL=cuMemAllocManaged
    gives 'unknown, host'
    as_executable placement named_by_copy MMSHIM_MALLOC=pinned SIM_FAIL_CALL=cuMemHostRegister
    gives_and_says unknown 'refused to pin'
}

@test "two pinned blocks share no page" {
    as_executable placement neighbours MMSHIM_MALLOC=pinned
    gives ''
}

@test "a dry run leaves the heap alone" {
    as_executable placement at_threshold MMSHIM_DRY_RUN=on MMSHIM_LOG=info
    assert_equal "$output" 'unknown, unknown, unknown'
    assert_matches "$stderr" 'dry run: malloc block of 2097152 bytes at [^ ]*: managed'
    sim_logged '^cuMemAllocManaged|^cuCtxCreate' 0
}

@test "on a machine with no GPU, a GPU executable behaves as before" {
    for policy in auto managed pinned system; do
        as_executable placement no_gpu SIM_GPUS=0 MMSHIM_MALLOC=$policy
        gives "$(SIM_GPUS=0 "$HEAP/placement" no_gpu)"
    done
}
