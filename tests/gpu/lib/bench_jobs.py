"""Runs the ordinary jobs. Only their timed steps take turns: all import at once, and as many as
the card holds set up at once and exit at once."""

import contextlib

from bench_link import link
from bench_llama import LlamaBenches
from job_list import GIB, JOBS
from job_rows import FITS, NATIVE, PEER, SIDES, JobRows, Timing, policy_of, row_name
from processes import BenchError, Process, await_all

# What the tests set to be quick and repeatable. A peer's optimizer needs all the cores.
AS_BY_DEFAULT = {"XLA_FLAGS": None, "OMP_NUM_THREADS": None}
# The peers take seconds a step.
PEER_STEPS = {"WARM_UP_STEPS": "2", "TIMED_STEPS": "1"}
# A context, the libraries' code and a margin.
BYTES_A_PROCESS = 2 * GIB


class Run:
    def __init__(self, job, side):
        self.job, self.side, self.name = job, side, f"jobs/{job.name}/{side}"
        self.timings, self.has_failed = {}, False
        command, variables = job.command, {**AS_BY_DEFAULT, **(job.variables or {})}
        if side == PEER:
            command += " " + job.peer.format(budget=int(job.budget))
            variables.update(PEER_STEPS)
        self.process = Process(self.name, command, policy_of(job, side), variables)

    @property
    def card_bytes(self):
        return BYTES_A_PROCESS + (self.job.footprint if self.side in SIDES else self.job.budget)

    @contextlib.contextmanager
    def attempt(self, table):
        with table.attempt(self.name):
            try:
                yield
            except BenchError:
                self.has_failed = True
                self.process.child.kill()
                raise

    def time_phases(self):
        process = self.process
        process.await_state("set")
        for phase in self.job.phases:
            process.run_phase(count_traffic=self.side not in SIDES)
            figures = map(process.figure, ("ms", "times"))
            sizes = map(process.figure, ("used", "constant"))
            self.timings[phase] = Timing(
                *figures,
                process.figures["values"],
                *sizes,
                process.traffic,
                process.figure("repeats"),
            )

    def add_rows(self, rows):
        with self.attempt(rows.table):
            for phase, timing in self.timings.items():
                rows.add(self.job, self.side, phase, timing, self.process)
            if self.side not in SIDES:
                rows.add_costs(self.job, self.side, self.process)


def waves(runs, room):
    wave = []
    for run in runs:
        if wave and sum(each.card_bytes for each in [*wave, run]) > room:
            yield wave
            wave = []
        wave.append(run)
    if wave:
        yield wave


def run_wave(wave, rows):
    processes = [run.process for run in wave]
    for process in processes:
        process.order()
    await_all(processes, "set")
    for run in wave:
        with run.attempt(rows.table):
            run.time_phases()
        if not run.has_failed:
            run.add_rows(rows)
    for process in processes:
        process.child.stdin.close()
    for run in wave:
        if not run.has_failed:
            with run.attempt(rows.table):
                run.process.finish()


def run(table, is_selected, modes):
    def sides_of(job):
        return [
            side
            for side in (NATIVE, FITS, PEER, *modes)
            if (side != PEER or job.peer)
            and any(is_selected(row_name(job, side, phase)) for phase in job.phases)
        ]

    rows = JobRows(table)
    llama = LlamaBenches(rows, sides_of)
    chosen = [(job, side) for job in JOBS for side in sides_of(job)]
    if not chosen and not llama.chosen:
        return
    with table.attempt("jobs/link"):
        speeds = map(link().figure, ("one_way", "both_ways", "pinning"))
        note = "{:.1f} GB/s one way, {:.1f} each way at once; pins {:.1f} GB/s".format(*speeds)
        table.add("jobs/link", note=note)
        runs = [Run(job, side) for job, side in chosen]
        with llama.prepared():
            await_all(run.process for run in runs)
            for wave in waves(runs, link().figure("available")):
                run_wave(wave, rows)
            llama.run()
