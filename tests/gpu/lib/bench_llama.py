"""llama.cpp's own programs, from the folder OTHERS, on a dense 8B model with random weights."""

import contextlib
import json
import os
import re
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from job_list import PAGED, Job, Target
from job_rows import FITS, NATIVE, PEER, SIDES, Timing, check_report, policy_of
from processes import BenchError, Process, Traffic, Unavailable

LAYERS, WIDTH, INNER, VOCABULARY = DIMENSIONS = 32, 4096, 14336, 128256
KEY_WIDTH, BYTES_A_WEIGHT = WIDTH // 4, 34 / 32
LAYER_BYTES = WIDTH * (2 * WIDTH + 2 * KEY_WIDTH + 3 * INNER) * BYTES_A_WEIGHT
# The embedding, which is as large, stays on the CPU.
OUTPUT_BYTES = WIDTH * VOCABULARY * BYTES_A_WEIGHT
WEIGHT_BYTES = LAYERS * LAYER_BYTES + OUTPUT_BYTES
ALL_LAYERS = LAYERS + 1
GENERATED = 16
# Without mmap the peer's share of the weights is pinned, which makes its prompts much faster.
FLAGS = ["-ub", 2048, "-fa", 1, "-mmp", 0, "-o", "jsonl", "--progress"]
PROMPT = ",".join(map(str, range(100, 160)))
PROGRESS = re.compile(r"llama-bench: benchmark .*: (warmup |(prompt|generation) run)")


def bytes_a_layer(tokens):
    """With its keys and values, in F16, for a context that is padded to 256 tokens."""
    return LAYER_BYTES + max(tokens, 256) * 2 * KEY_WIDTH * 2


def bytes_beside_layers(tokens):
    """With the buffer for computing, which has room for every token's logits."""
    return OUTPUT_BYTES + tokens * (VOCABULARY + WIDTH) * 4


def layers_within(budget, tokens):
    """llama.cpp counts the output as a layer, and places it first."""
    return 1 + int((budget - bytes_beside_layers(tokens)) / bytes_a_layer(tokens))


def llama_job(name, program, tokens, *targets):
    footprint = LAYERS * bytes_a_layer(tokens) + bytes_beside_layers(tokens)
    budget = footprint * 2 / 3
    peer = str(layers_within(budget, tokens)) if targets else None
    return Job(f"llama-{name}", program, PAGED, footprint, budget, {"step": targets}, peer)


# By the prompt's length: the job, and paged repetitions that outlast two refreshes of the report.
TESTS = {
    512: (llama_job("512", "llama-bench", 512, Target(1 / 1.2, "peer")), 30),
    2048: (llama_job("2048", "llama-bench", 2048, Target(1 / 1.2, "peer")), 10),
    0: (llama_job("generate", "llama-bench", GENERATED, Target(1.15, "link")), 3),
}
FEW_REPETITIONS = 3
TEXT = llama_job("text", "llama-simple", len(PROMPT))


def program_of(job):
    if not os.environ.get("OTHERS"):
        raise Unavailable("OTHERS names no folder of other people's programs")
    path = Path(os.environ["OTHERS"]) / job.command
    if not path.is_file():
        raise Unavailable(f"{path.parent} has no {path.name}")
    if not os.access(path, os.X_OK):
        path.chmod(0o755)
    return path


def traffic_of(reports, since, until, ms, final):
    """llama-bench cannot be held between steps, so this goes by the rate while it was settled."""
    for written, report in reports:
        if since <= written < until - ms / 1e3:
            return Traffic.between(report, final, (until - written) * 1e3 / ms)
    return None


def timings_of(process, is_paged):
    """Gives each test's prompt length and its timing, by llama-bench's output as it comes."""
    starts, reports, results = [], [], []
    for line in process.lines():
        if PROGRESS.search(line):
            starts.append(time.time())
            if is_paged and process.report_path.exists():
                reports.append((process.report_path.stat().st_mtime, process.report()))
        elif line.startswith("{"):
            results.append((json.loads(line), starts, time.time()))
            starts = []
    for test, (warm_up, *starts), end in results:
        unsettled = len(starts) // 3
        ms = statistics.median(test["samples_ns"][unsettled:]) / 1e6 / (test["n_gen"] or 1)
        traffic = is_paged and traffic_of(reports, starts[unsettled], end, ms, process.report())
        note = f"{(test['n_prompt'] or 1) * 1e3 / ms:.1f} tokens/s, {test['n_gpu_layers']} layers"
        first_ms = (starts[0] - warm_up) * 1e3
        timing = Timing(ms, first_ms, [], WEIGHT_BYTES, WEIGHT_BYTES, traffic, note=note)
        yield test["n_prompt"], timing


class LlamaBenches:
    def __init__(self, rows, sides_of):
        self.rows, self.table, self.model = rows, rows.table, None
        self.chosen = []
        for job in [TEXT, *(job for job, _ in TESTS.values())]:
            for side in sides_of(job):
                with self.table.attempt(f"jobs/{job.name}/{side}"):
                    program_of(job)
                    self.chosen.append((job, side))

    @contextlib.contextmanager
    def prepared(self):
        """Does all that is not timed. The model lasts as long as the context."""
        size = WEIGHT_BYTES + 2 * OUTPUT_BYTES
        in_memory = os.access("/dev/shm", os.W_OK) and shutil.disk_usage("/dev/shm").free > size
        with tempfile.TemporaryDirectory(dir="/dev/shm" if in_memory else None) as folder:
            if self.chosen:
                with self.table.attempt("jobs/llama-model"):
                    path = Path(folder) / "random.gguf"
                    Process("jobs/llama-model", ["random_gguf.py", path, *DIMENSIONS]).finish()
                    self.model = path
                    self.compare_texts()
            yield

    def start(self, name, job, side, arguments, merged=False):
        layers = job.peer if side == PEER else ALL_LAYERS
        command = [program_of(job), "-m", self.model, "-ngl", layers, *arguments]
        variables = {"LD_LIBRARY_PATH": os.environ["OTHERS_LIBRARIES"], "OMP_NUM_THREADS": None}
        return Process(name, command, policy_of(job, side), variables, merged=merged)

    def compare_texts(self):
        """llama-bench prints no result, so greedy generation stands in for it."""
        processes = {
            side: self.start(f"jobs/{TEXT.name}/{side}", job, side, ["-n", GENERATED, PROMPT])
            for job, side in self.chosen
            if job is TEXT
        }
        texts = {}
        for side, process in processes.items():
            with self.table.attempt(f"jobs/{TEXT.name}/{side}"):
                text = "".join(process.lines()).partition(PROMPT)[2].strip()
                if not text:
                    raise BenchError(f"it generated nothing ({process.log.name})")
                texts[side], cells = text, {"note": ascii(text[:40])}
                if side != NATIVE:
                    check_report(side, process)
                    if NATIVE in texts:
                        cells["result"] = "same" if text == texts[NATIVE] else "DIFFERS"
                self.table.add(f"jobs/{TEXT.name}/{side}", **cells)

    def run(self):
        if not self.model:
            return
        # Without a budget, one process serves for all tests.
        for side in (NATIVE, FITS):
            if prompts := [key for key, (job, _) in TESTS.items() if (job, side) in self.chosen]:
                self.time(f"jobs/llama/{side}", side, prompts, FEW_REPETITIONS)
        for prompt, (tested, repetitions) in TESTS.items():
            for job, side in self.chosen:
                if job is tested and side not in (NATIVE, FITS):
                    count = FEW_REPETITIONS if side == PEER else repetitions
                    self.time(f"jobs/{job.name}/{side}", side, [prompt], count)

    def time(self, name, side, prompts, repetitions):
        tests = ["-p", ",".join(map(str, prompts)), "-n", GENERATED if 0 in prompts else 0]
        with self.table.attempt(name):
            arguments = [*FLAGS, *tests, "-r", repetitions]
            process = self.start(name, TESTS[prompts[0]][0], side, arguments, merged=True)
            timings = dict(timings_of(process, side not in SIDES))
            if timings.keys() != set(prompts):
                raise BenchError(f"a test gave no result ({process.log.name})")
            for prompt, timing in timings.items():
                job = TESTS[prompt][0]
                self.rows.add(job, side, "step", timing, process)
                if side not in SIDES:
                    self.rows.add_costs(job, side, process)
