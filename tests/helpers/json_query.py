"""json_query.py FILE EXPRESSION [--assert]: the `json` and `assert_json` of helpers.bash."""

import json
import sys


def refuse(constant):
    raise ValueError(f"{constant} is not JSON")


path, expression, *asserting = sys.argv[1:]
with open(0 if path == "-" else path, encoding="utf-8") as file:
    document = json.load(file, parse_constant=refuse)
value = eval(f"({expression})", {"r": document})
if not asserting:
    print(value if isinstance(value, str) else json.dumps(value))
elif not value:
    sys.exit(f"false: {expression}\nin {path}: {json.dumps(document)[:6000]}")
