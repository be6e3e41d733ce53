"""Runs the benchmarks one at a time. Start it with `make bench-gpu`."""

import os
import sys
import time
from fnmatch import fnmatchcase

from bench_steps import StepBenches
from bench_table import Table, at_least, at_most
from processes import BenchError, Process

LAUNCH_BUDGET_MIB = 512


def is_selected(name):
    patterns = (os.environ.get("BENCHES") or "*").split()
    return any(fnmatchcase(name, p) or fnmatchcase(name, f"{p}/*") for p in patterns)


def beside(figure, baseline, unit, against="native"):
    return {"measured": f"{figure:.3f} {unit}", "against": against, "ratio": figure / baseline}


def copy(table, name):
    native = Process(f"{name}/native", "copy_speed").finish()
    routed = Process(name, "copy_speed", {"placement": "native", "malloc": "pinned"}).finish()
    if not routed.report()["heap"]["pins"]:
        raise BenchError("the block was not pinned")
    cells = beside(routed.figure("heap"), routed.figure("pinned"), "GB/s", "by hand")
    note = f"by hand {routed.figure('pinned'):.1f}, pageable {native.figure('heap'):.1f}"
    table.add(name, **cells, **at_least(cells["ratio"], 0.9), note=note)


def allocate(table, name):
    placement = name.split("/")[1]
    native = Process(f"{name}/native", "allocation_cost").finish().figure("us")
    routed = Process(name, "allocation_cost", {"placement": placement}).finish()
    routed.peak(placement)
    cells = beside(routed.figure("us"), native, "us")
    table.add(name, **cells, **at_most(cells["ratio"], 2), note=f"native {native:.1f}")


def launch(table, name):
    is_over = name == "launch/paging"
    policy = {"placement": "paged", "vram_limit": LAUNCH_BUDGET_MIB << 20}
    run = Process(name, f"launch_cost {LAUNCH_BUDGET_MIB if is_over else 2}", policy).finish()
    if (run.peak("paged") > policy["vram_limit"]) != is_over:
        raise BenchError("the job is on the wrong side of its budget")
    if moved := run.report()["paging"]["bytes_out"]:
        raise BenchError(f"{moved} bytes were paged out")
    driver, added = run.figure("driver"), run.figure("added")
    target = at_most(added, 0.3, "us more")
    table.add(name, **beside(driver + added, driver, "us"), **target, note=f"adds {added:.3f} us")


def main():
    start = time.monotonic()
    table = Table()
    calls = {
        "copy": copy,
        "alloc/pinned": allocate,
        "alloc/paged": allocate,
        "launch/fits": launch,
        "launch/paging": launch,
    }
    # A time taken under the stand-in says nothing about managed memory.
    if os.environ.get("MANAGED") == "real":
        calls["alloc/managed"] = allocate
    for name in filter(is_selected, calls):
        with table.attempt(name):
            calls[name](table, name)
    modes = (os.environ.get("PAGING_MODES") or "safe overlap").split()
    StepBenches(table, is_selected, modes).run()
    if not table.rows:
        sys.exit(f"no benchmark matches BENCHES='{os.environ.get('BENCHES')}'")

    table.show()
    failed = table.count("result", "FAILED") + table.count("result", "DIFFERS")
    print(f"Saved as {table.path}. It took {time.monotonic() - start:.0f} s.")
    print(f"{table.count('met', 'yes')} met, {table.count('met', 'NO')} missed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
