"""The benchmarks' results, as a table for the terminal and as a TSV file."""

import contextlib
import csv
import os
from pathlib import Path

from processes import BenchError, Unavailable

COLUMNS = [
    *("bench", "measured", "against", "ratio", "target", "met"),
    *(("to_base", "base_met") if os.environ.get("BASELINE") else ()),
    *("result", "GB_in", "GB_out", "GB_in_place", "pauses", "to_limit", "to_floor"),
    *("first_ms", "note"),
]


class Table:
    def __init__(self):
        self.rows = []
        self.path = Path(os.environ["RESULTS"]) / "bench.tsv"

    def add(self, bench, **cells):
        """Saved and shown at once, so that a run which is cut short loses nothing."""
        row = {"bench": bench}
        for column, cell in cells.items():
            row[column] = f"{cell:.3f}" if isinstance(cell, float) else cell
        self.rows.append(row)
        print(bench, *(f"{key}={row[key]}" for key in COLUMNS[1:] if key in row), flush=True)
        with self.path.open("w", newline="") as file:
            writer = csv.DictWriter(file, COLUMNS, delimiter="\t", lineterminator="\n")
            writer.writeheader()
            writer.writerows(self.rows)

    @contextlib.contextmanager
    def attempt(self, bench):
        """A benchmark that fails gets a row that says why, and the others go on."""
        try:
            yield
        except Unavailable as reason:
            self.add(bench, result="skipped", note=str(reason))
        except BenchError as error:
            self.add(bench, result="FAILED", note=str(error))

    def count(self, column, cell):
        return sum(row.get(column) == cell for row in self.rows)

    def show(self):
        lines = [COLUMNS, *([row.get(column, "") for column in COLUMNS] for row in self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines)]
        print()
        for line in lines:
            print(" ".join(map(str.ljust, line, widths)).rstrip())


def beside(figure, other, unit, against="native"):
    return {"measured": f"{figure:.3f} {unit}", "against": against, "ratio": figure / other}


def at_most(figure, limit, unit=""):
    return {"target": f"<={limit:g}{unit}", "met": "yes" if figure <= limit else "NO"}


def at_least(figure, limit, unit=""):
    return {"target": f">={limit:g}{unit}", "met": "yes" if figure >= limit else "NO"}


def all_of(targets):
    if not targets:
        return {}
    met = "yes" if all(target["met"] == "yes" for target in targets) else "NO"
    return {"target": ", ".join(target["target"] for target in targets), "met": met}
