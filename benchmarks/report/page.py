"""The generated blocks of docs/performance.md. Each lies between `<!-- name -->` and `<!-- /name -->`."""

from __future__ import annotations

import re


def _find(page: str, name: str) -> re.Match[str]:
    found = list(re.finditer(rf"^<!-- {name} -->\n(.*?)^<!-- /{name} -->$", page, re.DOTALL | re.MULTILINE))
    if len(found) != 1:
        raise SystemExit(f"the page must have one block from `<!-- {name} -->` to `<!-- /{name} -->`")
    return found[0]


def read_block(page: str, name: str) -> str:
    return _find(page, name)[1].strip()


def with_block(page: str, name: str, text: str) -> str:
    start, end = _find(page, name).span(1)
    # Without the empty lines, Markdown would take a marker for a row of the table.
    return f"{page[:start]}\n{text.strip()}\n\n{page[end:]}"
