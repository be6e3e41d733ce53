"""Step times of jobs that outgrow their budget, beside native and beside overflow to the host."""

import math
from typing import NamedTuple

from bench_baseline import SIDES, against_baseline, on_each_side
from bench_link import traffic_cells
from bench_table import at_most
from processes import BenchError, Process, await_all, card_with_only, paging_keys

# What the shim leaves free on a large card.
HEADROOM_BYTES = 512 << 20
TUNED = {"infer": "transformer.py infer", "train": "transformer.py train"}
UNTUNED = {
    "conv": "convolution.py",
    "decode": "decoding.py",
    "stencil": "streamed_stencil",
    "gather": "gathers",
}
# Five times the layers, with as many bytes over budget as `infer` has at 1.5x.
LARGE = "infer5"
COMMANDS = {**TUNED, **UNTUNED, LARGE: "transformer.py infer 5"}
TARGETS = {
    "infer/1.25/safe": 1.8,
    "infer/1.5/safe": 2.5,
    "train/1.25/safe": 7,
    "train/1.5/safe": 10,
    "infer/1.25/overlap": 1.25,
    "infer/1.5/overlap": 1.5,
    "train/1.25/overlap": 4,
    "train/1.5/overlap": 6,
}
TARGETS.update({name.replace("overlap", "auto"): most for name, most in TARGETS.items()})
# The best of so many processes counts. Steps that the CPU bounds vary most between them.
NATIVE_ROUNDS = {"infer": 2, "train": 2, "conv": 2, "decode": 4}
FITS_TARGET, UNTUNED_TARGET, LARGE_TARGET = 1.02, 1.1, 1.5
# The transformer takes seconds a step there. Its optimizer allocates in the first.
OVERFLOW_STEPS = {
    "infer": {"WARM_UP_STEPS": "1", "TIMED_STEPS": "1"},
    "train": {"WARM_UP_STEPS": "2", "TIMED_STEPS": "1"},
}


class Row(NamedTuple):
    workload: str
    ratio: float
    mode: str

    @property
    def name(self):
        return f"{self.workload}/{self.ratio:g}/{self.mode}"


def all_rows(modes):
    for workload in TUNED:
        for ratio in (1.25, 1.5):
            yield from (Row(workload, ratio, mode) for mode in (*modes, "overflow"))
    for workload in UNTUNED:
        yield from (Row(workload, 1.5, mode) for mode in ("overflow", *modes))
    yield from (Row(LARGE, 1.5, mode) for mode in modes)


def needs_true_peak(row):
    """Libraries allocate beside PyTorch. `paged` counts that, so its rival must be as short."""
    return row.mode == "overflow" and UNTUNED.get(row.workload, "").endswith(".py")


def best_ms(runs):
    return min(run.figure("ms") for run in runs)


def timed_turn(process, placement, count_traffic=False):
    process.take_turn(count_traffic).peak(placement)
    return process


def start_sides(name, command, policy, variables=None):
    return [Process(name, command, policy, variables, baseline) for baseline in SIDES]


def compare_values(run, natives):
    """Bit for bit, unless the native runs differ from each other: attention's gradient may."""
    values = run.figures["values"]
    expected = [native.figures["values"][: len(values)] for native in natives]
    if not all(math.isfinite(float(value)) for value in values):
        return "DIFFERS"
    if values in expected:
        return "same"
    repeatable = all(native.figures["values"] == natives[0].figures["values"] for native in natives)
    close = all(math.isclose(float(a), float(b), rel_tol=1e-4) for a, b in zip(values, expected[0]))
    return "close" if close and not repeatable else "DIFFERS"


class StepBenches:
    def __init__(self, table, is_selected, modes):
        self.table = table
        self.rows = [row for row in all_rows(modes) if is_selected(row.name)]
        self.fitting = [workload for workload in NATIVE_ROUNDS if is_selected(f"{workload}/fits")]
        self.fitting += [row.workload for row in self.rows if needs_true_peak(row)]
        self.peaks = {}
        self.natives, self.ms = {}, {}

    def run(self):
        self.run_natives()
        rows = [row for row in self.rows if self.has_natives(row)]
        processes = [self.start(row) for row in rows]
        await_all(sum(processes, []))
        for row, sides in zip(rows, processes):
            with self.table.attempt(row.name):
                if row.mode == "overflow":
                    self.run_overflow(row, sides)
                else:
                    self.run_paged(row, sides)

    def take_turns(self, name, sides, placement, count_traffic=False):
        """The shim's run, and a list with the baseline's, whose traffic is not needed."""
        return on_each_side(
            self.table,
            name,
            lambda baseline: timed_turn(sides[baseline], placement, count_traffic and not baseline),
        )

    def has_natives(self, row):
        return row.workload in self.natives and (row.workload != LARGE or "infer" in self.natives)

    def run_natives(self):
        wanted = {row.workload for row in self.rows}.union(self.fitting)
        if LARGE in wanted:
            wanted.add("infer")
        natives, fits = {}, {}
        for workload in filter(wanted.__contains__, COMMANDS):
            rounds = range(NATIVE_ROUNDS.get(workload, 1))
            command = COMMANDS[workload]
            natives[workload] = [Process(f"{workload}/native/{i}", command) for i in rounds]
            fits[workload] = [
                start_sides(f"{workload}/fits/{i}", command, {"placement": "paged"})
                for i in rounds
                if workload in self.fitting
            ]
        await_all(sum((*natives.values(), *sum(fits.values(), [])), []))
        for workload in natives:
            with self.table.attempt(f"{workload}/native"):
                self.alternate(workload, natives[workload], fits[workload])

    def alternate(self, workload, natives, fits):
        done, baselines = [], []
        for index, native in enumerate(natives):
            native.take_turn()
            if fits:
                with self.table.attempt(f"{workload}/fits"):
                    run, theirs = self.take_turns(f"{workload}/fits", fits[index], "paged")
                    done.append(run)
                    baselines += theirs
        self.natives[workload] = natives
        note = f"{self.footprint(workload) / 1e9:.2f} GB"
        self.table.add(f"{workload}/native", measured=f"{best_ms(natives):.1f} ms", note=note)
        if not done:
            return
        with self.table.attempt(f"{workload}/fits"):
            run = min(done, key=lambda run: run.figure("ms"))
            self.peaks[workload] = run.peak("paged")
            if moved := run.report()["paging"]["bytes_out"]:
                raise BenchError(f"{moved} bytes were paged out")
            cells = self.timing(workload, run, baselines)
            if workload in TUNED:
                cells.update(at_most(cells["ratio"], FITS_TARGET))
            self.table.add(f"{workload}/fits", **cells)

    def footprint(self, workload):
        return self.natives[workload][0].figure("footprint")

    def overflow(self, row):
        return self.footprint("infer" if row.workload == LARGE else row.workload) * (
            1 - 1 / row.ratio
        )

    def start(self, row):
        if row.mode == "overflow":
            policy = {"placement": "native", "fallback": "pinned"}
            steps = OVERFLOW_STEPS.get(row.workload)
            return start_sides(row.name, COMMANDS[row.workload], policy, steps)
        budget = int(self.footprint(row.workload) - self.overflow(row))
        policy = {"placement": "paged", "vram_limit": budget, **paging_keys(row.mode)}
        return start_sides(row.name, COMMANDS[row.workload], policy)

    def timing(self, workload, run, baselines):
        natives = self.natives[workload]
        return {
            "measured": f"{run.figure('ms'):.1f} ms",
            "against": "native",
            "ratio": run.figure("ms") / best_ms(natives),
            "result": compare_values(run, natives),
            **against_baseline(run.figure("ms"), [other.figure("ms") for other in baselines]),
        }

    def run_overflow(self, row, sides):
        # What the native run had in use includes its context and its kernels' code.
        in_use = self.natives[row.workload][0].figure("in_use")
        over = self.overflow(row)
        if needs_true_peak(row):
            over += self.peaks[row.workload] - self.footprint(row.workload)
        with card_with_only(in_use - over + HEADROOM_BYTES):
            run, baselines = self.take_turns(row.name, sides, "pinned")
        note = f"{run.peak('pinned') / 1e9:.2f} GB on the host, {over / 1e9:.2f} over"
        self.ms[row] = run.figure("ms")
        self.table.add(row.name, **self.timing(row.workload, run, baselines), note=note)

    def run_paged(self, row, sides):
        run, baselines = self.take_turns(row.name, sides, "paged", count_traffic=True)
        ms = self.ms[row] = run.figure("ms")
        native_ms = best_ms(self.natives[row.workload])
        cells = self.timing(row.workload, run, baselines)
        cells.update(traffic_cells(run.traffic, ms, native_ms))
        baseline, small = row._replace(mode="overflow"), row._replace(workload="infer")
        if row.name in TARGETS:
            cells.update(at_most(cells["ratio"], TARGETS[row.name]))
        elif baseline in self.ms:
            cells["note"] = f"{cells['ratio']:.2f}x native"
            cells.update(against="overflow", ratio=ms / self.ms[baseline])
            cells.update(at_most(cells["ratio"], UNTUNED_TARGET))
        elif row.workload == LARGE and small in self.ms:
            # A cost that followed the footprint would give 5. The floor is the timing's noise.
            small_cost = self.ms[small] - best_ms(self.natives["infer"])
            cells["note"] = f"adds {ms - native_ms:.0f} ms; infer adds {small_cost:.0f}"
            cells.update(against="infer", ratio=(ms - native_ms) / max(small_cost, native_ms / 20))
            cells.update(at_most(cells["ratio"], LARGE_TARGET))
        self.table.add(row.name, **cells)
