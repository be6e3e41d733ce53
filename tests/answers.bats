#!/usr/bin/env bats
# A routed block answers as a native one does, but for what docs/placements.md lists.
load helpers
load helpers/device

setup() {
    device_setup
    export SIM_CARD=256M SIM_LAG=0 SIM_DRIVER_MALLOC=0 MMSHIM_THRESHOLD=1 MMSHIM_VRAM_LIMIT=64M
}

# asks FILE [NAME=VALUE...]: under the shim, if there are settings.
asks() {
    if (($# > 1)); then shimmed "${@:2}" answers; else unshimmed answers; fi
    assert_status 0
    echo "$output" >"$1"
}

compare() {
    python3 "$ROOT/tests/gpu/lib/answers.py" "$1" native routed
}

@test "paged blocks differ exactly as listed, before and after each has moved" {
    asks native
    for access in on off; do
        asks routed MMSHIM_PLACEMENT=paged MMSHIM_CPU_ACCESS=$access
        compare paged
        # Up to the first export, which moves a block too.
        sed -i '/^cuMemGetHandleForAddressRange/,$d' "$SIM_LOG"
        mapfile -t blocks < <(sed -n 's/^block //p' routed)
        assert_equal "${#blocks[@]}" 5
        for address in "${blocks[@]}"; do
            sim_logged "^cuMemUnmap .*address=$(printf %#x $((address >> 21 << 21))) "
        done
    done
}

@test "so do pinned and managed blocks" {
    asks native
    for placement in pinned managed; do
        asks routed MMSHIM_PLACEMENT=$placement
        compare $placement
    done
}

@test "on a GPU with no decompression engine, no block's fitness for one differs" {
    export SIM_LACKS=decompression
    asks native
    asks routed MMSHIM_PLACEMENT=paged
    run -1 compare paged
    assert_equal "$output" 'IS_HW_DECOMPRESS_CAPABLE device is listed, and does not differ'
}

@test "each thing that a block cannot do has one message, with the rule that mends it" {
    asks routed MMSHIM_PLACEMENT=pinned
    for use in 'for IPC' 'GPUDirect RDMA' dma-buf tokens decompression; do
        assert_equal "$(grep -c "$use.*placement = native" <<<"$stderr")" 1
    done
}

@test "pointer_type = device mends the rows that name it" {
    asks native
    asks routed MMSHIM_PLACEMENT=pinned MMSHIM_POINTER_TYPE=device
    run compare pinned
    for question in MEMORY_TYPE HOST_POINTER cuMemHostGetFlags cuMemHostGetDevicePointer; do
        assert_contains "$output" "$question device is listed, and does not differ"
    done
}

@test "the GPU suite's judge prints every difference that is not listed, and notices a short run" {
    asks native
    mkdir run native-run
    echo 0 | tee run/status >native-run/status
    mv native native-run/log
    sed -e '/back MAPPED/s/: .*/: no/' -e '/trimmed USED_MEM_HIGH/s/: .*/: 7/' -e '/^answers end/d' \
        -e '/device .* IS_HW_DECOMPRESS/s/: .*/: fails/' native-run/log >run/log
    run -1 python3 -IS "$ROOT/tests/gpu/lib/judge.py" run native-run 'shim=off placement=paged' same-answers
    for part in 'MAPPED device 6144K/back: no' 'MAPPED vmm' 'USED_MEM_HIGH pool trimmed: 7' 'did not ask'; do
        assert_contains "$output" "$part"
    done
    [[ $output != *IS_HW_DECOMPRESS* ]] || fail "$output"
}
