# shellcheck shell=bash
# Reads suites/*.cases into `names`, and by name into `command_of`, `settings_of`, `checks_of`.
names=()
declare -A command_of settings_of checks_of

is_selected() {
    local pattern patterns
    read -ra patterns <<<"${CASES:-*}"
    for pattern in "${patterns[@]}"; do
        # shellcheck disable=SC2053 # a glob
        [[ $1 == $pattern || ${1#*/} == $pattern || ${1#*/} == $pattern:* ]] && return
    done
    return 1
}

# add_cases NAME COMMAND CHECKS SETTLED [SETTING...]: one case for each choice in `key=a/b`.
add_cases() {
    local name=$1 command=$2 checks=$3 settled=$4 setting=${5:-} choice choices suffix=
    if [[ -z $setting ]]; then
        is_selected "$name" || return 0
        names+=("$name")
        # shellcheck disable=SC2034 # read by the runner
        command_of[$name]=$command settings_of[$name]=$settled checks_of[$name]=$checks
        return
    fi
    IFS=/ read -ra choices <<<"${setting#*=}"
    for choice in "${choices[@]}"; do
        ((${#choices[@]} == 1)) || suffix=:$choice
        add_cases "$name$suffix" "$command" "$checks" "$settled ${setting%%=*}=$choice" "${@:6}"
    done
}

read_suite() {
    local suite=$1 table=$TABLES/$1.cases name command settings checks words modes
    [[ -f $table ]] || stop "there is no suite '$suite' in $TABLES"
    read -ra modes <<<"${PAGING_MODES:-auto}"
    while IFS='|' read -r name command settings checks; do
        [[ -n $name && $name != '#'* ]] || continue
        [[ $suite != paging ]] || settings+=" paging=$(IFS=/ && echo "${modes[*]}")"
        read -ra words <<<"$command"
        command=${words[*]}
        read -ra words <<<"$settings"
        add_cases "$suite/${name// /}" "$command" "$checks" '' "${words[@]}"
    done <"$table"
}
