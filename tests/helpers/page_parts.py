"""page_parts.py PAGE: prints a page's tags, attribute names and text as JSON."""

import json
import sys
from html.parser import HTMLParser

parts = {"tags": [], "attributes": [], "text": []}


class Reader(HTMLParser):
    def handle_starttag(self, tag, attributes):
        parts["tags"].append(tag)
        parts["attributes"] += [name for name, _ in attributes]

    def handle_data(self, data):
        parts["text"].append(data)


with open(sys.argv[1], encoding="utf-8") as file:
    Reader().feed(file.read())
json.dump(parts, sys.stdout)
