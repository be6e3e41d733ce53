#!/usr/bin/env bats
# Moves beside known kernels neither hang nor change a result, whatever else the program does.
load helpers
load helpers/paging

setup() {
    paging_setup
    export SHIM=$BUILD/poison/libmmshim.so SIM_INDUCTOR=1 SIM_LAG=300
}

@test "once a library with work of its own is loaded, nothing is dropped or left unmapped" {
    getconf GNU_LIBC_VERSION | awk -F '[ .]' '{ exit $3 < 34 }' || skip 'it takes dlsym of glibc 2.34'
    cp "$BUILD/tests/bench/empty.so" libnvoptix.so.1
    for scenario in engine_fills_dead_memory engine_runs_beside; do
        quietly_gives '' MMSHIM_CPU_ACCESS=off paging_known $scenario
        has_paged
    done
}

@test "no move waits behind a callback that waits for its touch" {
    quietly_gives '' paging_known callback_touches
    has_paged
    reported 'r["paging"]["timeouts"]' 0
}

# To log a call, the simulated driver takes the loader's lock, where no handler may touch.
@test "a signal handler's touch is served while the mover prefetches" {
    quietly_gives '' SIM_LOG= paging_known handler_touches
    assert_json report.json 'r["cpu"]["faults"] > 0'
}

@test "a dead chunk that the driver will not unmap is not tried for ever" {
    gives '' MMSHIM_CPU_ACCESS=off SIM_FAIL_FROM=libmmshim SIM_FAIL_CALL=cuMemUnmap SIM_FAIL_AT=20+ \
        paging_known dies_on_the_host
    sim_logged '^cuMemUnmap .* injected'
}

@test "a launch does not wait for moves whose end cannot be seen" {
    for at in 37 38 39 40 41 42; do
        shimmed MMSHIM_LOG=quiet SIM_FAIL_FROM=libmmshim SIM_FAIL_CALL=cuEventRecord SIM_FAIL_AT=$at+ \
            paging_results loop plain 48M
        assert_status 0
    done
}
