"""Turns the timings of the ordinary jobs into rows, and judges them."""

import math
from typing import NamedTuple, Optional

from bench_link import link_ms, pinning_ms, traffic_cells
from bench_table import all_of, at_most
from job_list import FITS_TARGET, GIB
from processes import BenchError, Traffic, paging_keys

# Every other side is a value of `paging`.
SIDES = NATIVE, FITS, PEER = "native", "fits", "peer"
FIRST_STEP_ALLOWANCE = 3


class Timing(NamedTuple):
    ms: float
    first_ms: float
    values: list
    used: float
    constant: float
    traffic: Optional[Traffic] = None
    repeats: float = 1
    note: str = ""


def row_name(job, side, phase):
    return f"jobs/{job.name}/{side}" + (f"/{phase}" if len(job.phases) > 1 else "")


def policy_of(job, side):
    if side in (NATIVE, PEER):
        return None
    if side == FITS:
        return job.policy
    return {**job.policy, "vram_limit": int(job.budget), **paging_keys(side)}


def compare(values, expected, tolerance):
    if not all(math.isfinite(float(value)) for value in values):
        return "DIFFERS"
    if values == expected:
        return "same"
    pairs = zip(map(float, values), map(float, expected))
    is_close = tolerance and all(math.isclose(a, b, rel_tol=tolerance) for a, b in pairs)
    return "close" if is_close else "DIFFERS"


def check_report(side, run):
    """A figure means nothing unless the job was on the intended side of its budget."""
    run.peak("paged")
    paging = run.report()["paging"]
    crossed = paging["bytes_in"] + paging["bytes_out"] + paging["bytes_used_in_place"]
    if bool(crossed) == (side == FITS):
        raise BenchError(f"{crossed} bytes were paged or used in place ({run.report_path.name})")


class JobRows:
    def __init__(self, table):
        self.table = table
        self.timings = {}

    def ms(self, job_name, side, phase):
        timing = self.timings.get((job_name, side, phase))
        return timing and timing.ms

    def add(self, job, side, phase, timing, run):
        if side not in (NATIVE, PEER):
            check_report(side, run)
        self.timings[job.name, side, phase] = timing
        cells = {"measured": f"{timing.ms:.1f} ms", "first_ms": f"{timing.first_ms:.0f}"}
        notes = [timing.note]
        native = self.timings.get((job.name, NATIVE, phase))
        if native and side != NATIVE:
            cells.update(against="native", ratio=timing.ms / native.ms)
            if side != PEER and timing.values:
                cells["result"] = compare(timing.values, native.values, job.tolerance)
            if side == FITS:
                cells.update(at_most(cells["ratio"], FITS_TARGET))
        if side not in SIDES:
            footprint = run.peak("paged")
            notes.append(f"{footprint / GIB:.2f} GiB in {job.budget / GIB:.2f}")
            cells.update(self.paged_cells(job, side, phase, footprint - job.budget, notes))
        self.table.add(row_name(job, side, phase), **cells, note="; ".join(filter(None, notes)))

    def paged_cells(self, job, side, phase, overflow, notes):
        timing = self.timings[job.name, side, phase]
        # At the step's peak so much is on the host, and only constant bytes got there for free.
        least_in = max(timing.used - job.budget, 0)
        least_ms = link_ms(least_in, max(least_in - timing.constant, 0))
        native_ms, peer_ms = self.ms(job.name, NATIVE, phase), self.ms(job.name, PEER, phase)
        floor_ms = native_ms and max(native_ms, least_ms)
        notes.append(f"least traffic {least_ms:.1f} ms")
        cells = traffic_cells(timing.traffic, timing.ms, native_ms) if timing.traffic else {}
        if floor_ms:
            cells["to_floor"] = timing.ms / floor_ms
        if peer_ms:
            notes.append(f"{peer_ms / timing.ms:.2f}x the peer's speed")

        yardsticks = {"ms": 1, "native": native_ms, "peer": peer_ms, "floor": floor_ms}
        yardsticks["link"] = link_ms(max(overflow, 0))
        targets = []
        for most, of in job.phases[phase]:
            other, _, its_phase = of.partition("/")
            if ms := self.ms(other, side, its_phase) if its_phase else yardsticks[of]:
                unit = " ms" if of == "ms" else f" ms ({most:.3g}x {of})"
                targets.append(at_most(timing.ms, round(most * ms, 1), unit))
            else:
                notes.append(f"not judged against {of}")
        return {**cells, **all_of(targets)}

    def add_costs(self, job, side, run):
        """The rows of a paged run as a whole: its first step, and its pinned host memory."""
        overflow, report = run.peak("paged") - job.budget, run.report()
        pinned = report["paging"].get("host_peak")
        phase = next(iter(job.phases))
        paged, native = (self.timings.get((job.name, each, phase)) for each in (side, NATIVE))
        if native:
            excess = (paged.first_ms - native.first_ms) * paged.repeats
            pinning = pinning_ms(overflow if pinned is None else pinned)
            allowed = round(FIRST_STEP_ALLOWANCE * paged.ms * paged.repeats + pinning)
            self.table.add(
                f"jobs/{job.name}/{side}/first",
                measured=f"{excess:+.0f} ms",
                **at_most(excess, allowed, " ms"),
                note=f"pinning takes {pinning:.0f} ms",
            )
        name = f"jobs/{job.name}/{side}/pinned"
        if pinned is None:
            self.table.add(name, result="skipped", note="the report has no paging.host_peak")
            return
        cells = {
            "measured": f"{pinned / GIB:.2f} GiB",
            "note": f"overflow {overflow / GIB:.2f} GiB",
        }
        if report["policy"]["cpu_access"] == "off":
            cells.update(at_most(pinned / GIB, round(1.25 * overflow / GIB + 1, 2), " GiB"))
        self.table.add(name, **cells)
