#!/usr/bin/env bats
load helpers
load helpers/policy

# reads KEY EXPECTED TEXT...: each `KEY = TEXT` gives that value.
reads() {
    local text
    for text in "${@:3}"; do
        write_policy named "$1 = $text"
        assert_key "$1" "$2" || fail "from: $text" || return
    done
}

@test "every way of saving a policy gives the clean file's result" {
    cat >clean.conf <<'END'
# A policy
threshold = 16M
placement = pinned
malloc = paged
paging = safe
cpu_access = off
advise = preferred-device, accessed-by-host
xnack = off
host_limit = 62.5%
dry_run = on
report = /tmp/Résumé 😀/run-%p.json
[rule lookup-table]
source = device, pool
min_size = 1536M
library = libFoo_bar.so
placement = native
[rule own]
source = malloc, managed
placement = paged
END
    clean=$(effective_policy clean.conf)
    while read -r line; do
        assert_contains "$clean" "$line"
    done < <(grep -v '^#' clean.conf)

    policy_variants clean.conf forms
    for form in forms/*; do
        [[ $(cksum <"$form") != "$(cksum <clean.conf)" ]] || fail "$form is no variant"
        assert_equal "$(effective_policy "$form")" "$clean" || fail "in $form"
    done
}

@test "sizes are powers of 1024 in every spelling" {
    reads threshold 64M 64M '64 MB' 64MiB 64m 65536k 67108864 '67108864 bytes' 0.0625G +64M 064M
    reads threshold 1536M 1.5g '1.50 GiB'
    reads threshold 512G .5T
    reads threshold 102 0.1K
    reads threshold 0 0 0M
}

@test "limits take sizes and percentages" {
    reads host_limit 62.5% 62.5% '62.50 %'
    reads managed_limit 250% 250%
    reads vram_limit 0.0001% 0.0001%
    reads advertise real REAL
    reads host_limit 80B '80 bytes'
    reads host_limit 1M 1048576
}

@test "lists take any common separator" {
    reads advise 'preferred-host, read-mostly' 'read-mostly preferred-host' \
        'preferred-host|read-mostly' '["preferred-host", "read-mostly"]' \
        '"preferred-host", "read-mostly"' 'preferred-host,read-mostly,# note'
    reads advise none none off
}

@test "a path keeps its # ; : and = characters" {
    reads report '/a#b;c:d=e' '/a#b;c:d=e' '/a#b;c:d=e # note' '/a#b;c:d=e; note'
    reads report '/a #b' '"/a #b"'
    reads report none none off ''
}

@test "a key may be repeated with the same value" {
    write_policy named 'threshold = 1G' 'threshold = 1024 MB'
    assert_key threshold 1G
}

@test "a file's name may hold spaces and any script" {
    echo 'threshold = 3M' >'Größe 設定 (2).conf'
    MMSHIM_CONFIG="$PWD/Größe 設定 (2).conf" assert_key threshold 3M
}

@test "an empty file and /dev/null give the defaults" {
    : >empty.conf
    defaults=$(effective_policy)
    assert_equal "$(effective_policy empty.conf)" "$defaults"
    assert_equal "$(effective_policy /dev/null)" "$defaults"
}

@test "random policies in random styles match as a plain model does" {
    for seed in 1 2 3; do
        run "$POLICY_TESTS/properties" "$seed" 2000
        assert_status 0
        assert_equal "$output" "2000 rounds passed"
    done
}
