#!/usr/bin/env bats
# The stand-in keeps every managed call from the driver, here the simulated one.
load helpers
load helpers/sim

setup() {
    common_setup
    use_sim
    STANDIN=$BUILD/tests/standin/libstandin.so CHECKER=$BUILD/tests/standin/check
}

MANAGED_CALL='^cuMem(AllocManaged|Advise|Prefetch)|^cuMem\w*Pool\w* type=2'

# beneath_standin [NAME=VALUE...] SCENARIO
beneath_standin() {
    run bounded LD_AUDIT="$STANDIN" "${@:1:$#-1}" "$CUDA_PROGRAMS/standin" "${!#}"
    assert_status 0
    sim_logged "$MANAGED_CALL" 0
}

@test "without the stand-in, managed calls show in the driver's log" {
    bounded "$CUDA_PROGRAMS/standin" every_route
    sim_logged "$MANAGED_CALL" 4
}

@test "a managed request becomes pinned memory by every route" {
    beneath_standin every_route
    assert_equal "$output" "standin: 4 managed allocations (4194304 bytes), 0 prefetches, 0 advice, 0 bad hints"
    sim_logged '^cuMemHostAlloc size=1048576 flags=3 ' 4
    sim_left_nothing
}

@test "dlsym and cuGetProcAddress agree, and no two variants share an address" {
    beneath_standin one_address_a_variant
}

@test "hints are counted, and one that leaves its block is bad" {
    beneath_standin hints
    assert_contains "$output" "4 prefetches, 2 advice, 5 bad hints"
}

@test "managed pools are refused and others are not" {
    beneath_standin pools
}

@test "blocks are freed from any thread, with any context current or none" {
    beneath_standin threads
    assert_contains "$output" "804 managed allocations (3293184 bytes), 800 prefetches, 0 advice, 0 bad"
    sim_left_nothing
}

@test "a block that a reset took is not mistaken for the next one at its address" {
    beneath_standin address_reused_after_reset
}

@test "a second copy of the driver gives no managed memory" {
    beneath_standin OTHER_DRIVER="$BUILD/tests/sim/12090/libcuda.so.1" second_driver
}

@test "the shim's managed blocks and hints stop at the stand-in" {
    beneath_standin LD_PRELOAD="$SHIM" plain_blocks
    assert_matches "$output" '^standin: [2-9] managed allocations .* 2 prefetches, 1 advice, 0 bad hints$'
    beneath_standin LD_PRELOAD="$SHIM" every_route
    beneath_standin LD_PRELOAD="$SHIM" pools
}

@test "the checker passes under the stand-in on every driver, and only looks functions up" {
    for version in 11020 11080 12090 13000; do
        use_sim "$version"
        bounded LD_AUDIT="$STANDIN" "$CHECKER"
        bounded LD_AUDIT="$STANDIN" LD_PRELOAD="$SHIM" "$CHECKER"
        assert_equal "$(grep -Ev '^(cuGetProcAddress|summary)' "$SIM_LOG")" ""
    done
    sim_logged '^cuGetProcAddress name=cuMemAllocManaged '
    sim_logged '^cuGetProcAddress_v2 name=cuMemAllocManaged '
    refute_contains "$(readelf -Wd --dyn-syms "$CHECKER")" libcuda
    refute_contains "$(readelf -Wd --dyn-syms "$CHECKER")" cuMem
}

@test "the checker fails without the stand-in, also when the shim hides the driver" {
    for preload in '' "$SHIM"; do
        run bounded LD_AUDIT=./missing.so LD_PRELOAD="$preload" "$CHECKER"
        assert_status 1
        assert_contains "$output" "cuMemAllocManaged by dlsym is answered by libcuda.so.1, not by libstandin.so"
    done
    sim_logged "$MANAGED_CALL" 0
}

@test "the GPU suites stop unless the stand-in is in place" {
    # shellcheck disable=SC2016 # for the inner shell
    local guard='source "$ROOT/tests/gpu/lib/guard.sh"; replace_managed_memory; echo "under $LD_AUDIT"'
    assert_equal "$(bounded bash -c "$guard")" "under $STANDIN"

    mkdir -p broken/tests/standin
    cp "$CHECKER" broken/tests/standin
    : >broken/tests/standin/libstandin.so
    run bounded BUILD="$PWD/broken" bash -c "$guard"
    assert_status 2
    assert_contains "$output" "the stand-in is not in place"
}
