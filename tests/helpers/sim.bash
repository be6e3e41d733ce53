# shellcheck shell=bash
# Running programs on the simulated NVIDIA driver; see tests/drivers/README.md.

# use_sim [VERSION]: later commands load the simulated driver, 13000 or an older one.
use_sim() {
    local driver="$BUILD/tests/sim${1:+/$1}"
    driver=${driver%/13000}
    [[ -e $driver/libcuda.so.1 ]] || {
        echo "no simulated driver in $driver" >&2
        return 1
    }
    unset CUDA_VISIBLE_DEVICES
    export LD_LIBRARY_PATH="$driver" SIM_LOG="$BATS_TEST_TMPDIR/sim.log" SIM_FATAL=1
    export CUDA_PROGRAMS="$BUILD/tests/cuda"
    : >"$SIM_LOG"
}

# sim_count REGEX: prints how many lines of the log match.
sim_count() {
    grep -Ec -- "$1" "$SIM_LOG" || true
}

# sim_logged REGEX [COUNT]: fails, showing the log, unless COUNT lines match (default: any do).
sim_logged() {
    local found
    found=$(sim_count "$1")
    if [[ -n ${2-} ]]; then ((found == $2)); else ((found > 0)); fi && return
    echo "expected ${2:-some} lines matching '$1', found $found; the log ends:" >&2
    tail -n 40 "$SIM_LOG" >&2
    return 1
}

# sim_summary FIELD: prints that figure from the last summary.
sim_summary() {
    sed -En "s/^summary.* $1=([0-9]+).*/\1/p" "$SIM_LOG" | tail -n 1
}

# sim_left_nothing: fails unless the last process freed all that it took, without a violation.
sim_left_nothing() {
    local field
    for field in violations device managed pinned registered pool mapped vmm_device vmm_host reserved; do
        [[ $(sim_summary "$field") == 0 ]] || {
            echo "$field is not 0 in: $(grep '^summary' "$SIM_LOG" | tail -n 1)" >&2
            return 1
        }
    done
}
