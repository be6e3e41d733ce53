# shellcheck shell=bash disable=SC2154 # bats's `run` assigns output and stderr
# Running the scenarios of tests/programs/heap on the simulated driver.

setup() {
    common_setup
    use_sim
    HEAP=$BUILD/tests/heap
}

# as_executable PROGRAM SCENARIO [NAME=VALUE...]: `run`s it as a program that links the driver.
as_executable() {
    : >"$SIM_LOG"
    run --separate-stderr bounded 30 LD_PRELOAD="$SHIM" "${@:3}" "$HEAP/$1" "$2"
}

# as_plugin PROGRAM SCENARIO [NAME=VALUE...]: the same inside a program that does not.
as_plugin() {
    : >"$SIM_LOG"
    run --separate-stderr bounded 30 LD_PRELOAD="$SHIM" "${@:3}" "$HEAP/host" "$HEAP/$1.so" "$2"
}

# gives OUTPUT: the last run succeeded, with this output and no message.
gives() {
    assert_status 0
    assert_equal "$output" "$1"
    assert_equal "$stderr" ''
}

# gives_and_says OUTPUT REGEX: the same, with exactly one message of the shim's.
gives_and_says() {
    assert_status 0
    assert_equal "$output" "$1"
    assert_equal "$(grep -c '^mmshim: ' <<<"$stderr")" 1
    assert_matches "$(grep '^mmshim: ' <<<"$stderr")" "$2"
}

# in_every_way PROGRAM SCENARIO [NAME=VALUE...]: it gives $EXPECTED on each kind of heap block.
# Where the shim can have no context of its own, blocks are pinned in the program's.
in_every_way() {
    local way words
    for way in as_executable 'as_executable MMSHIM_MALLOC=pinned' \
        'as_executable SIM_PLATFORM=hmm' 'as_executable SIM_PLATFORM=no-concurrent' \
        'as_executable SIM_FAIL_CALL=cuCtxCreate_v2' \
        as_plugin 'as_plugin MMSHIM_MALLOC=managed' 'as_plugin MMSHIM_MALLOC=pinned'; do
        echo "$way"
        read -ra words <<<"$way"
        "${words[0]}" "$1" "$2" "${words[@]:1}" "${@:3}"
        gives "${EXPECTED:-}"
        sim_logged '^(invalidated|fault|violation) ' 0
    done
}
