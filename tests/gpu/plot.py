"""`plot.py BENCH_TSV TITLE`: the transformer's rows of `make bench-gpu`, as an SVG bar chart.

The benchmarks must have run with PAGING_MODES='safe auto'.
"""

import csv
import math
import sys
from html import escape

MODES = {
    "overflow": ("overflow to host", "#8c8c8c"),
    "safe": ("paging = safe", "#0072b2"),
    "auto": ("paging = auto", "#d55e00"),
}
GROUPS = {
    "infer/1.25": "inference, 1.25x",
    "infer/1.5": "inference, 1.5x",
    "train/1.25": "training, 1.25x",
    "train/1.5": "training, 1.5x",
}
WIDTH, LEFT, TOP, DECADE, BAR, GAP = 720, 140, 70, 260, 18, 14
BOTTOM = TOP + len(GROUPS) * (len(MODES) * BAR + GAP)


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    place = f'x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{height:.0f}"'
    return f'<rect {place} fill="{colour}"/>'


def length(ratio: float) -> float:
    return DECADE * math.log10(max(ratio, 1))


def frame(title: str) -> list[str]:
    parts = [box(0, 0, WIDTH, BOTTOM + 50, "#fff"), text(LEFT, 22, title)]
    for index, (label, colour) in enumerate(MODES.values()):
        x = LEFT + 160 * index
        parts += [box(x, 38, 12, 12, colour), text(x + 18, 49, label)]
    for tick in (1, 2, 5, 10, 20, 50, 100):
        x = LEFT + length(tick)
        parts.append(box(x, TOP - 6, 1, BOTTOM - TOP + 6, "#e4e4e4"))
        parts.append(text(x, BOTTOM + 16, f"{tick}x", "middle"))
    axis = "step time over native, on a log scale (shorter is better)"
    return [*parts, text(LEFT + DECADE, BOTTOM + 38, axis, "middle")]


def bars(ratios: dict[str, str]) -> list[str]:
    parts, y = [], TOP
    for group, label in GROUPS.items():
        parts.append(text(LEFT - 10, y + len(MODES) * BAR / 2 + 4, label, "end"))
        for mode, (_, colour) in MODES.items():
            if not ratios.get(f"{group}/{mode}"):
                sys.exit(f"the table has no figure for {group}/{mode}")
            ratio = float(ratios[f"{group}/{mode}"])
            parts.append(box(LEFT, y, length(ratio), BAR - 3, colour))
            parts.append(text(LEFT + length(ratio) + 5, y + 12, f"{ratio:.3g}"))
            y += BAR
        y += GAP
    return parts


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with open(sys.argv[1], newline="") as file:
        ratios = {row["bench"]: row["ratio"] for row in csv.DictReader(file, delimiter="\t")}
    size = f'width="{WIDTH}" height="{BOTTOM + 50}"'
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    print(opening, *frame(sys.argv[2]), *bars(ratios), "</svg>", sep="\n")


if __name__ == "__main__":
    main()
