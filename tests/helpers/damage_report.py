"""damage_report.py MMSHIM REPORT: spoils each field in turn; the command must answer or refuse."""

import json
import subprocess
import sys

SPOILERS = [None, -1, 0, 2**64 - 1, "x", {"a": [1]}]


def places(node):
    keys = node if isinstance(node, dict) else range(min(len(node), 1))
    for key in keys:
        yield node, key
        if isinstance(node[key], (dict, list)):
            yield from places(node[key])


mmshim, path = sys.argv[1:]
with open(path, encoding="utf-8") as file:
    report = json.load(file)
seen = set()
for parent, key in places(report):
    original = parent[key]
    for spoiler in SPOILERS:
        parent[key] = spoiler
        text = json.dumps(report).encode()
        for mode in ("--html", "--draft"):
            command = [mmshim, "report", mode, "-"]
            run = subprocess.run(command, input=text, capture_output=True, timeout=20)
            answered = run.returncode == 0 and run.stdout and not run.stderr
            refused = run.returncode == 65 and not run.stdout and run.stderr.count(b"\n") == 1
            assert answered or refused, (key, spoiler, run)
            assert b"nan" not in run.stdout and b"inf%" not in run.stdout, (key, spoiler)
            seen.add(run.returncode)
            if refused:
                break
    parent[key] = original
assert seen == {0, 65}
