# shellcheck shell=bash
# Policy files as people save them, and short ways to ask about one.

# These read their site file from ./etc/mmshim.conf.
POLICY_TESTS=$BUILD/tests/policy

# policy_variants CLEAN FOLDER: writes FOLDER/STYLE.conf for each style; all mean what CLEAN does.
# CLEAN holds `key = value` lines, [rule NAME] lines and whole-line comments.
policy_variants() {
    local clean=$1 to=$2 encoding
    local words='/^(report|log_file|program|library|\[|#)/!'
    mkdir -p "$to"
    { printf '\xef\xbb\xbf' && cat "$clean"; } >"$to/bom.conf"
    sed 's/$/\r/' "$clean" >"$to/crlf.conf"
    tr '\n' '\r' <"$clean" >"$to/cr.conf"
    for encoding in UTF-16LE UTF-16BE UTF-32LE; do
        sed 's/$/\r/' "$to/bom.conf" | iconv -f UTF-8 -t "$encoding" >"$to/$encoding.conf"
        iconv -f UTF-8 -t "$encoding" "$clean" >"$to/$encoding-no-bom.conf"
    done
    printf '%s' "$(<"$clean")" >"$to/no-final-newline.conf"
    { printf '# r\xe9glages\n[mmshim]\n' && cat "$clean" && printf '\x1a'; } >"$to/dos-latin-1.conf"
    sed -E -e 's/^(\[rule|[a-z_]+)/\U&/' "$clean" >"$to/upper-keys.conf"
    sed -E -e "${words}s/.*/\U&/" "$clean" >"$to/upper-values.conf"
    sed -E -e 's/^([a-z]+)_/\1-/' "$clean" >"$to/dashes.conf"
    sed -E -e "${words}s/-/_/g" "$clean" >"$to/underscores.conf"
    sed -e 's/^/ \t/' -e 's/$/  \n/' "$clean" >"$to/indented.conf"
    sed -e 's/ = /=/' -e 's/, /,/g' "$clean" >"$to/tight.conf"
    sed -e 's/ = /\xc2\xa0=\xc2\xa0/' -e 's/$/\xc2\xa0/' "$clean" >"$to/no-break-spaces.conf"
    sed -e 's/ = /: /' "$clean" >"$to/colons.conf"
    sed -E -e 's/ = (.*)/ = "\1"/' -e 's/^\[rule (.*)]/[rule "\1"]/' "$clean" >"$to/quotes.conf"
    sed -E -e "s/ = (.*)/ = '\1' # note/" "$clean" >"$to/single-quotes.conf"
    sed -E -e 's/ = (.*)/ = \xe2\x80\x9c\1\xe2\x80\x9d/' "$clean" >"$to/curly-quotes.conf"
    sed -e 's/$/ # was = 1/' "$clean" >"$to/hash-comments.conf"
    sed -e 's/$/\t; a note/' -e 's/^#/;/' "$clean" >"$to/semicolon-comments.conf"
    sed -e 's/$/;/' "$clean" >"$to/final-semicolons.conf"
    sed -E -e '/^\[rule/,$!s/^([a-z_]+) = (.*)/export MMSHIM_\U\1\E="\2"/' "$clean" >"$to/export.conf"
    sed -E -e 's/= on$/= Yes/' -e 's/= off$/= no/' "$clean" >"$to/yes-no.conf"
    sed -E -e 's/= on$/= true/' -e 's/= off$/= FALSE/' "$clean" >"$to/true-false.conf"
    sed -E -e 's/= on$/= 1/' -e 's/= off$/= 0/' "$clean" >"$to/one-zero.conf"
    sed -E -e 's/(= [0-9.]+)([KMGT])$/\1 \2B/' "$clean" >"$to/spaced-units.conf"
    sed -E -e 's/(= [0-9.]+)([KMGT])$/\1\2iB/' "$clean" >"$to/binary-units.conf"
    sed -E -e 's/(= [0-9.]+)([KMGT])$/\1\L\2/' "$clean" >"$to/lower-units.conf"
}

# write_policy site|user|named LINE...
write_policy() {
    local path=$PWD/named.conf
    case $1 in
    site) path=etc/mmshim.conf ;;
    user) path=$XDG_CONFIG_HOME/mmshim/mmshim.conf ;;
    named) export MMSHIM_CONFIG=$path ;;
    esac
    mkdir -p "${path%/*}"
    printf '%s\n' "${@:2}" >"$path"
}

check_policy() {
    bounded 10 "$POLICY_TESTS/mmshim" check "$@"
}

# effective_policy [FILE]: what `mmshim check` prints, without the origins.
effective_policy() {
    local text
    text=$(check_policy "$@") || return
    sed -E 's/ +# .*//' <<<"$text"
}

# assert_key KEY VALUE
assert_key() {
    assert_equal "$1 = $(check_policy --get "$1")" "$1 = $2"
}

# assert_refused MESSAGE [ARGUMENT...]: `mmshim check` gives status 78 and one line with MESSAGE.
# shellcheck disable=SC2154 # set by bats
assert_refused() {
    run --separate-stderr check_policy "${@:2}"
    assert_status 78 && assert_equal "$output" "" && assert_contains "$stderr" "$1" &&
        assert_equal "${#stderr_lines[@]}" 1
}

# assert_match FACT SOURCE SIZE [NAME=VALUE...]: see tests/programs/policy/match.c.
assert_match() {
    assert_equal "$("$POLICY_TESTS/match" "${@:2}" 2>&1 | grep "^${1%%=*}=") for ${*:2}" "$1 for ${*:2}"
}
