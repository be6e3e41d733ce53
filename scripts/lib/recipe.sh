# shellcheck shell=bash
# The words of a recipe in scripts/deps. A recipe runs under `set -e` and fills the empty folder
# $INTO, which is $DEPS/NAME. Packages come from the sources that the machine's own apt, micromamba
# and pip are set up to use.

# give_up CAUSE: the last line of a recipe's output becomes the reason for a skipped test.
give_up() {
    echo "$*" >&2
    exit 1
}

require() {
    command -v "$1" >/dev/null || give_up "$1 is not installed"
}

# unless_on_path TOOL...: ends the recipe if the machine has all of these already.
unless_on_path() {
    local tool found
    for tool; do
        found=$(command -v "$tool") && [[ $found != "$DEPS"/* ]] || return 0
    done
    touch "$INTO/.on-path"
    exit 0
}

# expose PATH [NAME=VALUE...]: makes $INTO/PATH a command in $DEPS/bin, run with these variables.
expose() {
    local launcher=$DEPS/bin/${1##*/}
    [[ -x $INTO/$1 ]] || give_up "the package holds no $1"
    {
        printf '#!/usr/bin/env bash\nexec env'
        printf ' %q' "${@:2}" "$INTO/$1"
        printf ' "$@"\n'
    } >"$launcher.new"
    chmod +x "$launcher.new"
    mv -f -- "$launcher.new" "$launcher"
}

# The folders that hold the shared libraries of unpacked Debian packages, as a search path.
debian_library_path() {
    local triplet
    triplet=$(uname -m)-linux-gnu
    echo "$INTO/usr/lib/$triplet:$INTO/lib/$triplet:$INTO/usr/lib"
}

# apt-get, writing only under $INTO and $DEPS. The machine's hooks are for its own cache.
private_apt() {
    printf '#clear APT::Update::%s;\n' Pre-Invoke Post-Invoke Post-Invoke-Success >"$INTO/.apt/conf"
    apt-get -c "$INTO/.apt/conf" -q -y -o Debug::NoLocking=1 -o Acquire::Retries=2 \
        -o APT::Sandbox::User="$(id -un)" -o Dir::Cache="$INTO/.apt" \
        -o Dir::Cache::archives=archives "$@"
}

# With empty lists, apt-get reports success for an installed package that it cannot download.
download_from_apt() {
    local word
    private_apt "${@:2}" || return
    for word in $1; do
        compgen -G "${word}_*.deb" >/dev/null || { echo "apt-get found no $word" >&2 && return 1; }
    done
}

# unpack_from_apt PACKAGES APT_COMMAND...
# The machine's package lists may be empty or stale; the second try has lists of its own.
unpack_from_apt() {
    local lists=$DEPS/.apt-lists package
    require apt-get
    require dpkg
    mkdir -p "$INTO/.apt/archives/partial" "$lists/partial"
    (
        cd "$INTO/.apt/archives" || exit
        download_from_apt "$@" && exit
        flock 8
        # One unreachable source does not matter if the others have the packages.
        private_apt -o Dir::State::lists="$lists" update || true
        download_from_apt "$@" -o Dir::State::lists="$lists"
    ) 8>"$DEPS/.locks/.apt-lists"
    for package in "$INTO"/.apt/archives/*.deb; do
        dpkg -x "$package" "$INTO"
    done
    rm -rf -- "$INTO/.apt"
}

# debian PACKAGE...: unpacks exactly these in $INTO.
debian() {
    unpack_from_apt "$*" download "$@"
}

# debian_with_dependencies PACKAGE...: these, and whatever they need that the machine lacks.
debian_with_dependencies() {
    unpack_from_apt "$*" install --download-only --reinstall --no-install-recommends "$@"
}

# conda_forge [OPTION...] SPEC...: makes $INTO an environment. It must be the recipe's first step.
conda_forge() {
    require micromamba
    rmdir -- "$INTO"
    MAMBA_ROOT_PREFIX=$DEPS/.mamba flock "$DEPS/.locks/.mamba" \
        micromamba create -y -q -p "$INTO" --override-channels -c conda-forge "$@" ||
        give_up "micromamba could not install $*"
}

# pypi [OPTION...] REQUIREMENT...: modules land in $INTO, commands in $INTO/bin.
pypi() {
    require python3
    python3 -m pip install -q --disable-pip-version-check --no-cache-dir --target "$INTO" "$@" ||
        give_up "pip could not install $*"
}
