#!/usr/bin/env bats
# The flags that run, check, doctor and tune share, and `mmshim run` beside the installed mmshim-run.
load helpers
load helpers/sim
load helpers/site

setup_file() {
    make_here install PREFIX="$BATS_FILE_TMPDIR"
    export PATH=$BATS_FILE_TMPDIR/bin:$PATH
}

@test "check takes a preset, a file and keys, before or after its own options" {
    printf 'threshold = 1M\nlog = quiet\n' >a.conf
    assert_equal "$(mmshim check --preset pytorch --get placement)" paged
    assert_equal "$(mmshim check --get log --config a.conf)" quiet
    assert_equal "$(mmshim check a.conf --threshold=3M --get threshold)" 3M
    assert_equal "$(mmshim check --strict a.conf --get log)" quiet
    assert_equal "$(MMSHIM_STRICT=1 mmshim check --get strict --strict off)" off
    run -64 mmshim check --config a.conf a.conf
}

@test "doctor judges the policy that its flags give" {
    use_sim
    echo 'placement = pinned' >a.conf
    for flags in '--placement pinned' '--preset zero-copy' '--config a.conf'; do
        # shellcheck disable=SC2086 # a flag and its value
        bounded mmshim doctor $flags --json >d.json
        assert_json d.json '[v["placement"] for v in r["gpus"][0]["verdicts"] if v["source"] == "device"][-1] == "pinned"'
    done
}

@test "tune starts from its flags, writes them into the policy, and leaves the job its own" {
    use_sim
    echo 'threshold = 1M' >a.conf
    # shellcheck disable=SC2016 # the job expands it
    run bounded 200 MMSHIM_LOG=quiet mmshim tune --config a.conf --managed-limit 0 --preset pytorch \
        -o out.conf sh -c 'test "$1" = --threshold && exec "$0"' "$BUILD/tests/jobs/round_trip" --threshold
    assert_status 0
    assert_matches "$output" 'or they override it: MMSHIM_LOG$'
    # If another preset wins, it keeps what this one set.
    for setting in 'threshold = 1M' 'managed_limit = 0' 'preset = pytorch|cpu_access = off'; do
        grep -Eqx "$setting" out.conf || fail "no $setting in $(<out.conf)"
    done
}

@test "each command refuses a bad flag in the same words" {
    for command in run check doctor tune; do
        while IFS='|' read -r expected flags message; do
            # shellcheck disable=SC2086 # several words
            run bounded mmshim $command $flags -- "$(type -P true)"
            assert_status "$expected"
            assert_contains "$output" "$message"
        done <<'END'
64|--treshold 1M|unknown option --treshold; did you mean --threshold?
64|--confg a|did you mean --config?
64|--hlep|did you mean --help?
64|--help=me|--help takes no value
64|-x|unknown option -x
64|--preset|--preset needs a value
64|--reach all --reach none|--reach is given twice
78|--placement pined|did you mean 'pinned'
END
    done
    run -64 mmshim doctor --root
    assert_equal "$output" "mmshim: --root needs a value"
}

@test "mmshim run and mmshim-run add LD_PRELOAD and their flags, and change nothing else" {
    given=(PATH="$PATH" 'odd.name=1' LC_CTYPE=C MMSHIM_XNACK=inherit)
    expected=$(printf '%s\n' "${given[@]}" MMSHIM_LOG=quiet \
        LD_PRELOAD="$(realpath "$BATS_FILE_TMPDIR")/lib/libmmshim.so")
    state=(sh -c 'grep ^Sig[BI] /proc/self/status; ls /proc/self/fd')
    for wrapper in mmshim-run 'mmshim run'; do
        # shellcheck disable=SC2086 # one word or two
        assert_equal "$(env -i "${given[@]}" $wrapper --log quiet env)" "$expected"
        # shellcheck disable=SC2086
        assert_equal "$(trap '' HUP PIPE && $wrapper "${state[@]}")" "$(trap '' HUP PIPE && "${state[@]}")"
    done
}
