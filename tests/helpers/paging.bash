# shellcheck shell=bash
# Running programs with paged blocks and a vram_limit of 16 MiB.
load helpers/device

paging_setup() {
    device_setup
    export MMSHIM_PLACEMENT=paged MMSHIM_VRAM_LIMIT=16M SIM_CARD=256M SIM_GPUS=2 SIM_DRIVER_MALLOC=0
}

has_paged() {
    assert_json report.json 'r["paging"]["bytes_in"] > 0 and r["paging"]["bytes_out"] > 0'
}

# peak_is_within MIB: on the fullest card.
peak_is_within() {
    (($(sim_summary peak_device) <= $1 << 20)) || fail "$(sim_summary peak_device) bytes on a card"
}

# in_both_modes PROGRAM SCENARIO [CHECK...]: the program checks its own results.
in_both_modes() {
    local mode
    for mode in safe overlap; do
        shimmed MMSHIM_PAGING=$mode "$1" "$2"
        assert_status 0
        "${@:3}"
    done
}

# Copies the log between the program's two calls of cuCtxGetId to the file `marked`.
between_marks() {
    awk '/^cuCtxGetId .*from=program/ { marks++; next } marks == 1' "$SIM_LOG" >marked
}
