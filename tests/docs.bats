#!/usr/bin/env bats
# The README and the manual follow the product.
load helpers

unlisted_warnings() {
    python3 -IS "$ROOT/tests/helpers/unlisted_warnings.py" "$1" "$ROOT/shim"
}

@test "every warning has a row in troubleshooting" {
    page=$ROOT/docs/troubleshooting.md
    assert_equal "$(unlisted_warnings "$page")" ""
    grep -v IPC "$page" >"$BATS_TEST_TMPDIR/page"
    assert_contains "$(unlisted_warnings "$BATS_TEST_TMPDIR/page")" "exported for IPC"
}

anchors_of() {
    sed -n 's/^#\+ //p' "$1" | tr -cd '[:alnum:] _\n-' | tr '[:upper:] ' '[:lower:]-'
}

@test "every link leads to a file and a heading" {
    for page in "$ROOT"/README.md "$ROOT"/docs/*.md; do
        while IFS='#' read -r file anchor; do
            target=${page%/*}/${file:-${page##*/}}
            [[ -e $target ]] || fail "$page: no $file"
            [[ -z $anchor ]] || grep -qx -- "$anchor" <(anchors_of "$target") ||
                fail "$page: no $file#$anchor"
        done < <(grep -oP '\]\(\K(?!https?:)[^)]+' "$page")
    done
}

@test "the README lists every page, and its policy is valid" {
    for page in "$ROOT"/docs/*.md; do
        assert_contains "$(<"$ROOT/README.md")" "(docs/${page##*/})"
    done
    awk '/^```/ { inside = $0 == "```ini"; next } inside' "$ROOT/README.md" >"$BATS_TEST_TMPDIR/job.conf"
    assert_contains "$("$MMSHIM" check "$BATS_TEST_TMPDIR/job.conf")" "[rule lookup-table]"
}
