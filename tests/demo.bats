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

# The main job's three runs, each with the line of figures that follows it.
assert_jobs_right() {
    local limit pattern
    for limit in '' "--vram-limit $((2 * $1))M " "--vram-limit $1M "; do
        pattern="mmshim-run --preset unified ${limit}[^ ]*demo job $1 result.bin"$'\n'
        [[ ! $limit ]] || pattern+="${PAGING_NOTICE#^}the job holds "$'[^\n]* that vram_limit allows[^\n]*\n'
        pattern+=$'the CPU fills [^\n]*: right\n[1-9][0-9]* CPU faults; [1-9][0-9]* MiB to the card'
        assert_matches "$output" "$pattern"
    done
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
    assert_matches "${lines[5]}" "$PAGING_NOTICE"
    assert_equal "${lines[6]}" "a kernel fills 96 MiB from cuMemAlloc: right"
    assert_equal "${lines[7]}" "a kernel adds to 16 MiB from malloc: right"
    assert_jobs_right 16
    # On a busy machine the pager may give up waiting for a kernel, and leave an array in place.
    assert_matches "${lines[12]}" ' (16|32) MiB to the card, [1-9][0-9]+ MiB to the CPU, 0 MiB evicted$'
}

@test "with a GPU, it uses that and asks for less managed memory than is free" {
    with_gpu 200M
    export SIM_CONTEXT=64M
    demo
    assert_status 0
    assert_contains "$output" "Running on Card 0, which has 136 MiB free"
    assert_contains "$output" "right with mmshim, and fails without"
    refute_contains "${output,,}" simulated
    assert_jobs_right 16
    asked=$(awk -F '[ =]' '$1 == "cuMemAllocManaged" { sum += $3 } END { print sum + 0 }' "$SIM_LOG")
    ((asked > 0 && asked <= (136 - 64) << 20)) || fail "asked for $asked bytes"
}

@test "the main job asks the driver for no managed memory, and leaves its result in the file" {
    with_gpu 64M
    bounded MMSHIM_LIBRARY="$SHIM" "$ROOT/scripts/mmshim-run" --preset unified "$CUDA_PROGRAMS/demo" job 4 out
    sim_logged '^cuMemAllocManaged' 0
    assert_equal "$(od -An -tu4 -j $(((4 << 20) - 4)) out | tr -d ' ')" $((37 + (1 << 20) - 1))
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
