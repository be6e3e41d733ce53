#!/usr/bin/env bats
# Programs that have no use for a GPU behave as before under the preload, and never start one.
load helpers
load helpers/sim

setup_file() {
    seq 400000 | rev >"$BATS_FILE_TMPDIR/lines"
    tr -d '\n' <"$BATS_FILE_TMPDIR/lines" >"$BATS_FILE_TMPDIR/one-line"
}

# outcome [NAME=VALUE...]: runs $JOB in a fresh folder; prints its output, errors and status.
outcome() {
    rm -rf job && mkdir job && cp "$BATS_FILE_TMPDIR"/{lines,one-line} job
    (cd job && bounded "$@" bash -c "$JOB" 2>&1) && echo "status 0" || echo "status $?"
}

# unchanged PART <JOB: without the shim the job's outcome holds PART, and the shim changes none of it.
# Each job makes requests above the default threshold.
unchanged() {
    local before policy
    JOB=$(cat)
    before=$(outcome)
    assert_contains "$before" "$1"
    assert_equal "$(outcome LD_PRELOAD="$SHIM")" "$before"
    use_sim
    for policy in MMSHIM_MALLOC=auto MMSHIM_MALLOC=managed MMSHIM_THRESHOLD=4K; do
        assert_equal "$(outcome LD_PRELOAD="$SHIM" "$policy")" "$before"
    done
    assert_equal "$(<"$SIM_LOG")" ''
}

@test "the shim sees a tool's large block, and does not even load the driver" {
    use_sim
    run --separate-stderr bounded LD_PRELOAD="$SHIM" MMSHIM_LOG=debug \
        python3 -c 'block = bytes(7654321); print("libcuda" in open("/proc/self/maps").read())'
    assert_equal "$output" False
    assert_matches "$stderr" 'malloc block of 76543[0-9]{2} bytes'
}

@test "bash" {
    unchanged $'2288895\n4577790\nstatus 3' <<'END'
text=$(<one-line)
(text+=changed) && echo "${#text}"
both=$(printf '%s%s' "$text" "$text" | cat)
trap 'echo "${#both}"' EXIT
[[ ${both:${#text}} == "$text" ]] && exit 3
END
}

@test "grep" {
    unchanged $'No such file or directory\nstatus 2' <<'END'
grep '000004$' one-line | cksum
grep -cFf <(head -n 100000 lines) lines
grep x missing
END
}

@test "sort" {
    unchanged $'400000\nstatus 0' <<'END'
set -o pipefail
sort --parallel=2 -S 16M lines | cksum && sort -u -S 3M -T . lines | wc -l
END
}

@test "git" {
    command -v git >/dev/null || unavailable "git is not installed"
    unchanged $'1 file changed, 4 deletions(-)\nstatus 0' <<'END'
set -e
unset "${!GIT_@}"
export GIT_CONFIG_NOSYSTEM=1 HOME=$PWD GIT_{AUTHOR,COMMITTER}_{NAME=test,EMAIL=test@localhost,DATE='1000000000 +0000'}
git init -q . 2>/dev/null
git add . && git commit -qm first
sed -i '0~100000d' lines && git commit -qam second
git gc -q && git fsck --no-progress && git rev-parse HEAD
git diff --shortstat HEAD~
END
}

@test "gcc" {
    command -v gcc >/dev/null || unavailable "gcc is not installed"
    unchanged 'status 42' <<'END'
printf 'const char text[] = "%s";\nint main(void) { return sizeof text == 2288896 ? 42 : 1; }\n' \
    "$(<one-line)" >big.c
gcc -O1 -o big big.c && cksum big && ./big
END
}

@test "python3" {
    unchanged $'child 0 parent 1\nstatus 0' <<'END'
python3 - <<'PYTHON'
import concurrent.futures, ctypes, hashlib, os, subprocess, zlib
grown = bytearray()
for _ in range(4):
    grown += open("lines", "rb").read()
with concurrent.futures.ThreadPoolExecutor(3) as pool:
    print(*pool.map(lambda n: zlib.crc32(grown * n), [1, 2, 3]))
print(any(bytes(8 << 20)), hashlib.sha256(subprocess.check_output(["cat"], input=grown)).hexdigest())
print(hasattr(ctypes.CDLL("libm.so.6"), "cuMemAlloc_v2"), flush=True)
grown[0] = 1
if not os.fork():
    grown[0] = 2
    os._exit(0)
print("child", os.wait()[1], "parent", grown[0])
PYTHON
END
}
