#!/usr/bin/env bats
# 8 threads use heap, device and managed blocks from the CPU and the GPU under preset unified, and
# agree with a plain model of memory. MODEL_SEED picks another sequence, MODEL_STEPS a longer one.
# bats file_tags=long
load helpers
load helpers/device
load helpers/faults
load helpers/site

setup() {
    device_setup
    unset MMSHIM_MALLOC
    export MMSHIM_PRESET=unified SIM_CARD=256M SIM_DRIVER_MALLOC=0
    MODEL_BUILD=$BUILD
}

# model [NAME=VALUE...]: `run`s it. Each test has a seed of its own.
model() {
    local steps=${MODEL_STEPS:-30}
    unshimmed $((120 + steps)) LD_PRELOAD="$MODEL_BUILD/libmmshim.so" SIM_LOG= "$@" \
        "$MODEL_BUILD/tests/unified/model" $((${MODEL_SEED:-0} + BATS_TEST_NUMBER)) "$steps" 8 4
}

agrees() {
    model "$@"
    assert_status 0
    assert_matches "$output" '^([a-z_]+=[0-9]+ )+right$'
}

# Every kind of block was paged, and the CPU's faults moved bytes both ways.
followed_the_cpu() {
    reported 'sorted({row["source"] for row in r["rows"] if row["placement"] == "paged"})' \
        '["device", "malloc", "managed"]'
    assert_json report.json 'min(r["cpu"][key] for key in ("faults", "bytes_to_cpu", "bytes_to_gpu")) > 0'
}

has_evicted() {
    assert_json report.json 'r["paging"]["bytes_in"] > 0 and r["paging"]["bytes_out"] > 0'
}

@test "the model agrees with managed memory only if the CPU waits before it looks" {
    unset MMSHIM_PRESET
    export MMSHIM_MALLOC=managed MMSHIM_PLACEMENT=managed
    agrees MODEL_WITHOUT=early
    model SIM_LAG=60000000
    assert_status 1
    assert_matches "$stderr" 'differs? from the model.*failed with seed [1-9]'
}

@test "when everything fits" {
    agrees
    assert_equal "$stderr" ''
    followed_the_cpu
}

@test "over the limit" {
    agrees MMSHIM_VRAM_LIMIT=24M MMSHIM_PAGING=safe
    assert_equal "$stderr" ''
    followed_the_cpu
    has_evicted
}

@test "over the limit, with moves beside the kernels" {
    agrees MMSHIM_VRAM_LIMIT=24M MMSHIM_PAGING=overlap MODEL_WITHOUT=hidden
    followed_the_cpu
    has_evicted
}

@test "over the limit, with known kernels and hidden pointers" {
    agrees MMSHIM_VRAM_LIMIT=24M SIM_INDUCTOR=1
    followed_the_cpu
    has_evicted
}

@test "a touch waits for the GPU in a block that other threads use too" {
    agrees MODEL_WITHOUT=copy,rows,memset,callback,device_callback,output,input,hint,fork
    followed_the_cpu
}

@test "where a registration does not follow its pages" {
    agrees MMSHIM_VRAM_LIMIT=24M SIM_LACKS=alias
    followed_the_cpu
}

# There a callback cannot touch a device block.
@test "on a GPU that allows one context" {
    agrees MMSHIM_VRAM_LIMIT=24M SIM_EXCLUSIVE=1 MODEL_WITHOUT=device_callback
    followed_the_cpu
}

# sanitized SANITIZER [NAME=VALUE...]
sanitized() {
    make_here "stress-for-$1"
    MODEL_BUILD=$BUILD/$1
    agrees MMSHIM_VRAM_LIMIT=24M "${@:2}"
    assert_equal "$stderr" ''
    followed_the_cpu
    has_evicted
}

@test "ThreadSanitizer finds no race" {
    MODEL_STEPS=${MODEL_STEPS:-15} sanitized thread
}

@test "AddressSanitizer and UBSan find nothing" {
    sanitized address ASAN_OPTIONS=verify_asan_link_order=0
}

# The scenario needs paged blocks. It gets none if the GPU seems unfit, which a message says, and a
# native one if the allocation's context is unknown.
loses_nothing() {
    ((status != 124)) || echo "it hung: $(<err)"
    [[ $1 == cuDeviceGetAttribute ]] && grep -q 'cannot be paged' err && return
    [[ $1 == cuCtxGet* ]] && grep -q '^cuMemAlloc_v2 size=2097152 .* -> 0 ' "$SIM_LOG" && return
    ((status == 0)) || echo "status $status: $(<err)"
}

@test "failing each driver call in turn loses no data" {
    quietly_gives '' unified_faults
    followed_the_cpu
    assert_json report.json 'r["cpu"]["bytes_settled"] > 0'
    ulimit -c 0
    for_every_call '' 2 loses_nothing SIM_LAG=0 unified_faults
}
