# shellcheck shell=bash
# Short ways to run `mmshim doctor` and to ask about its answer.

# doctor [NAME=VALUE...] [ARGUMENT...]: sets `status`, and leaves the JSON in d.json.
doctor() {
    local variables=()
    while [[ ${1:-} == [[:upper:]]*=* ]]; do
        variables+=("$1")
        shift
    done
    status=0
    bounded "${variables[@]}" "$MMSHIM" doctor --json "$@" >d.json || status=$?
}

# doctor_text [ARGUMENT...]: the text, with each run of blanks and line ends as one space.
doctor_text() {
    bounded "$MMSHIM" doctor "$@" | tr -s ' \n' ' '
}

# assert_findings STATUS [CODE...]: these are all the problems.
assert_findings() {
    assert_equal "$(json d.json "' '.join(['$status'] + [p['code'] for p in r['problems']])")" "$*" ||
        fail "$(<d.json)"
}

assert_note() {
    assert_json d.json "'$1' in [note['code'] for note in r['notes']]"
}

# The first GPU's, as SOURCE:PLACEMENT.
verdicts() {
    json d.json '" ".join(v["source"] + ":" + v["placement"] for v in r["gpus"][0]["verdicts"])'
}
