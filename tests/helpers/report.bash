# shellcheck shell=bash
# Scripted reports, and short ways to ask about them.

# shellcheck disable=SC2034 # for the tests
STORED=$ROOT/tests/fixtures/format-1 MIB=1048576

# tally STEP...: see tests/programs/report/tally_script.c. The report is r.json unless one is named.
tally() {
    bounded MMSHIM_REPORT="${MMSHIM_REPORT-r.json}" "$BUILD/tests/report/tally_script" "$@"
}

# on_one_line COMMAND...: its output, with each run of blanks and line ends as one space.
on_one_line() {
    local text
    text=$(bounded "$@") || return
    tr -s ' \n' ' ' <<<"$text"
}

# edit_json FILE STATEMENT: prints the document `r` after a Python statement has changed it.
edit_json() {
    python3 -IS -c 'import json, sys
r = json.load(open(sys.argv[1], encoding="utf-8"))
exec(sys.argv[2])
json.dump(r, sys.stdout)' "$@"
}
