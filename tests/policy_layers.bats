#!/usr/bin/env bats
load helpers
load helpers/policy

@test "each layer overrides the weaker ones, and check names the winner" {
    assert_matches "$(check_policy)" 'threshold = 2M +# default'
    write_policy site 'threshold = 3M' 'log = info'
    assert_matches "$(check_policy)" 'threshold = 3M +# etc/mmshim.conf:1'
    write_policy user '' 'threshold = 4M'
    assert_matches "$(check_policy)" 'threshold = 4M +# [^ ]*/xdg/mmshim/mmshim.conf:2'
    write_policy named 'threshold = 5M'
    assert_matches "$(check_policy)" 'threshold = 5M +# [^ ]*/named.conf:1'
    assert_matches "$(MMSHIM_THRESHOLD=6M check_policy)" 'threshold = 6M +# environment'
    assert_key log info
}

@test "the user's file is under HOME when XDG_CONFIG_HOME is empty or relative" {
    XDG_CONFIG_HOME=$PWD/.config write_policy user 'threshold = 4M'
    HOME=$PWD XDG_CONFIG_HOME='' assert_key threshold 4M
    HOME=$PWD XDG_CONFIG_HOME=elsewhere assert_key threshold 4M
    HOME=$PWD assert_key threshold 2M
}

@test "an empty variable is unset, and quotes or a carriage return around a value are dropped" {
    write_policy user 'threshold = 4M'
    MMSHIM_THRESHOLD='' MMSHIM_CONFIG='' MMSHIM_UNKNOWN='' assert_key threshold 4M
    MMSHIM_THRESHOLD=$'"8 MB"\r' assert_key threshold 8M
    MMSHIM_LIBRARY=/a MMSHIM_PRELOAD=1 MMSHIM_XNACK_GUESS=1 assert_key threshold 4M
}

@test "a stronger layer can switch a weaker one's report off" {
    write_policy site 'report = /r.json'
    MMSHIM_REPORT=none assert_key report none
}

@test "the site's limits can be lowered but not raised" {
    assert_match host=80M device 1G
    write_policy site 'host_limit = 50%' 'managed_limit = 0'
    assert_match host=50M device 1G
    MMSHIM_HOST_LIMIT=10M assert_match host=10M device 1G
    MMSHIM_HOST_LIMIT=1T assert_match host=50M device 1G
    MMSHIM_HOST_LIMIT=auto assert_match host=50M device 1G
    MMSHIM_MANAGED_LIMIT=1G assert_match forbidden=1 device 1G
    assert_matches "$(MMSHIM_HOST_LIMIT=90% check_policy)" \
        "host_limit = 50% +# environment; the site's ceiling is 50%"
}

@test "a limit in the user's file is no ceiling" {
    write_policy user 'host_limit = 50%'
    MMSHIM_HOST_LIMIT=90% assert_match host=90M device 1G
}

@test "a preset lies beneath its own layer and above the weaker ones" {
    write_policy site 'placement = native' 'malloc = native'
    write_policy named 'malloc = managed' 'preset = zero-copy'
    assert_key malloc managed
    assert_matches "$(check_policy)" 'placement = pinned +# preset zero-copy'
}

@test "a stronger layer's preset replaces a weaker one's" {
    write_policy site 'preset = hipdf'
    assert_match rule=hipdf-managed managed 1K
    MMSHIM_PRESET=porting assert_match rule=none managed 1K
    MMSHIM_PRESET=none assert_key xnack auto
}

@test "every preset is valid, changes something, and is listed and documented" {
    for preset in $(check_policy --keys | awk -F'\t' '$1 == "preset" { print substr($2, 6) }'); do
        run check_policy
        assert_matches "$output" "#   $preset +[A-Za-z]"
        assert_contains "$(MMSHIM_PRESET=$preset check_policy)" "# preset $preset"
        assert_contains "$(<"$ROOT/docs/policy.md")" "| \`$preset\` |"
    done
    MMSHIM_PRESET=porting assert_key threshold 64K
    MMSHIM_PRESET=HIPDF_oversized assert_key xnack off
}

@test "MMSHIM_DISABLE wins over broken files and variables, and opens nothing" {
    write_policy site 'nonsense'
    export MMSHIM_DISABLE=1 MMSHIM_CONFIG=missing MMSHIM_STRICT=1 MMSHIM_TYPO=1
    assert_key disable on
    assert_contains "$(check_policy)" "no file or preset was read"
    assert_matches "$("$POLICY_TESTS/footprint")" '^good=1 .* opens=0 '
    unset MMSHIM_TYPO
    assert_refused "mmshim.conf:1: expected" etc/mmshim.conf
}

@test "with no file, loading costs two failed opens" {
    assert_matches "$("$POLICY_TESTS/footprint")" '^good=1 errno_kept=1 allocations=0 opens=2 maps=0 '
}

@test "loading never allocates and needs under 6 KiB of stack, even to fail" {
    write_policy site 'preset = hipdf' '[rule a]' 'library = liba*' 'placement = pinned'
    for line in 'threshold = 1.5G' 'advise = nonsense' 'treshold = 1'; do
        write_policy named "$line"
        assert_matches "$("$POLICY_TESTS/footprint")" 'errno_kept=1 allocations=0 .* stack=([0-9]+)'
        ((BASH_REMATCH[1] < 6 * 1024))
    done
}
