#!/usr/bin/env bats
# make demo. Where a test needs "a GPU", the simulated driver plays it under another name.
load helpers
load helpers/sim

demo() {
    run bounded 300 make -s -C "$ROOT" BUILD="$BUILD" demo "$@"
}

with_gpu() {
    use_sim
    export SIM_NAME=Card SIM_CARD=$1
}

@test "with no GPU, the program fails without the shim and is right with it, on a driver called simulated" {
    export CUDA_VISIBLE_DEVICES=
    demo
    assert_status 0
    assert_contains "${lines[0]}" "the driver is simulated. Its card holds 64 MiB"
    refute_contains "${lines[1]}" LD_PRELOAD
    assert_equal "${lines[2]}" "a kernel fills 96 MiB from cuMemAlloc: FAILED, cuMemAlloc gave CUDA_ERROR_OUT_OF_MEMORY"
    assert_equal "${lines[3]}" "a kernel adds to 16 MiB from malloc: FAILED, the kernel gave CUDA_ERROR_ILLEGAL_ADDRESS"
    assert_contains "${lines[4]}" LD_PRELOAD
    assert_equal "${lines[5]}" "a kernel fills 96 MiB from cuMemAlloc: right"
    assert_equal "${lines[6]}" "a kernel adds to 16 MiB from malloc: right"
}

@test "with a GPU, it uses that and asks for less managed memory than is free" {
    with_gpu 200M
    export SIM_CONTEXT=64M
    demo
    assert_status 0
    assert_contains "$output" "Running on Card 0, which has 136 MiB free"
    assert_contains "$output" "right with mmshim, and fails without"
    refute_contains "${output,,}" simulated
    asked=$(awk -F '[ =]' '$1 == "cuMemAllocManaged" { sum += $3 } END { print sum + 0 }' "$SIM_LOG")
    ((asked > 0 && asked <= (136 - 64) << 20)) || fail "asked for $asked bytes"
}

@test "on a GPU that reaches ordinary memory, it does not claim a failure" {
    with_gpu 64M
    SIM_PLATFORM=hmm demo
    assert_status 0
    assert_contains "$output" "is right without mmshim too"
}

@test "on a full card it stops before it allocates" {
    with_gpu 20M
    demo
    assert_status 2
    assert_contains "$output" "only 20 MiB free"
    sim_logged '^cuMemAlloc' 0
}

@test "under MANAGED=standin no managed call reaches the driver" {
    with_gpu 64M
    demo MANAGED=standin
    assert_status 0
    assert_contains "$output" "stands in for managed memory"
    sim_logged '^cuMem(AllocManaged|Advise|Prefetch)' 0
}

@test "it fails when the shim does not help" {
    export CUDA_VISIBLE_DEVICES='' MMSHIM_DISABLE=on
    demo
    assert_status 2
    assert_contains "$output" "failed with mmshim"
}
