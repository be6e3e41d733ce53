"""`unlisted_warnings.py PAGE FOLDER`: the warnings in FOLDER that no table row of PAGE quotes."""

import re
import sys
from pathlib import Path

STRING = r'"((?:[^"\\]|\\.)*)"'
SHORTEST_QUOTE = 8

page, folder = map(Path, sys.argv[1:])
first_cells = re.findall(r"^\| (`.*?) \|", page.read_text(), re.MULTILINE)
pieces = [piece.strip() for cell in first_cells for piece in re.split(r"`|\.\.\.", cell)]
quotes = [piece for piece in pieces if len(piece) >= SHORTEST_QUOTE]
for source in sorted(folder.rglob("*.c")):
    for call in re.finditer(rf"log_warn(?:_once)?\(((?:\s*{STRING})+)", source.read_text()):
        message = "".join(re.findall(STRING, call[1]))
        is_passed_on = not re.sub("%s", "", message)
        if not is_passed_on and not any(quote in message for quote in quotes):
            print(f"{source.relative_to(folder)}: {message}")
