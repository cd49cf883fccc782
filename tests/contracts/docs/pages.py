"""The manual's pages, and their fenced blocks. CONTRIBUTING.md says what the words after a fence mean."""

import functools
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

from support.building import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
# With none of these words, its language says how a block is tested.
WORDS = ("file", "part", "from", "like")


class Block(NamedTuple):
    page: Path
    line: int
    language: str
    words: dict[str, str]
    text: str

    def __str__(self):
        return f"{self.page.name}:{self.line}"

    @property
    def kind(self):
        return next((word for word in WORDS if word in self.words), self.language)

    @property
    def path(self):
        return self.words[self.kind]


@functools.cache
def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def blocks_of(page):
    """Indented blocks too, which have no language."""
    for token in tokens(page):
        if token.type in ("fence", "code_block"):
            language, *words = token.info.split() or [""]
            yield Block(
                page, token.map[0] + 1, language, dict(word.partition("=")[::2] for word in words), token.content
            )


def blocks(*kinds):
    """Of all pages; with no `kinds`, of every kind."""
    return [block for page in PAGES for block in blocks_of(page) if not kinds or block.kind in kinds]
