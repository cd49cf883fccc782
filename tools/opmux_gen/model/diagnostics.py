"""Places in the user's files, and the errors and warnings that point at them."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import accumulate
from types import TracebackType
from typing import NamedTuple


class Source:
    """A file as it was read, kept so that a message can show the line."""

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.text = text

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self._lines)]

    @cached_property
    def _lines(self) -> list[str]:
        return self.text.split("\n")

    def line(self, index: int) -> str:
        return self._lines[index] if index < len(self._lines) else ""

    def locate(self, offset: int) -> Location:
        line = bisect_right(self._line_starts, offset) - 1
        return Location(self, line, offset - self._line_starts[line])


class Location(NamedTuple):
    """Lines and columns count from 0 here, and from 1 in messages."""

    source: Source
    line: int = 0
    column: int = 0

    def __str__(self) -> str:
        return f"{self.source.path}:{self.line + 1}:{self.column + 1}"


class Diagnostic(NamedTuple):
    severity: str
    location: Location | None
    message: str

    def __str__(self) -> str:
        heading = f"{self.location or 'opmux'}: {self.severity}: {_on_one_line(self.message)}"
        line = self.location.source.line(self.location.line) if self.location else ""
        if not (self.location and line) or line.isspace():
            return heading
        start = max(0, self.location.column - 160)  # a whole file may be on one line
        shown = line[start : start + 320]
        indent = "".join(c if c == "\t" else " " for c in shown[: self.location.column - start])
        return f"{heading}\n  {shown}\n  {indent}^"


def _on_one_line(message: str) -> str:
    """A message may quote a text that has a line end, or a character that cannot be seen."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in message)


class InputError(Exception):
    """A mistake of the user's. Without a location, it is in the command line."""

    def __init__(self, location: Location | None, message: str) -> None:
        super().__init__(message)
        self.location = location
        self.others: list[InputError] = []
        """Further mistakes that were found before giving up."""


class _TooManyErrors(Exception):
    pass


class Diagnostics:
    """Collects the mistakes of a run. `with diagnostics:` notes an InputError, and goes on after the block."""

    def __init__(self) -> None:
        self._found: dict[Diagnostic, None] = {}
        self._limit: int | None = None
        self._distinct_errors = 0
        self.error_count = 0

    @property
    def has_errors(self) -> bool:
        return self.error_count > 0

    @property
    def _is_past_limit(self) -> bool:
        return self._limit is not None and self._distinct_errors > self._limit

    def error(self, location: Location | None, message: str) -> None:
        found = Diagnostic("error", location, message)
        self.error_count += 1
        self._distinct_errors += found not in self._found
        if self._is_past_limit:
            raise _TooManyErrors
        self._found[found] = None

    def warning(self, location: Location | None, message: str) -> None:
        self._found[Diagnostic("warning", location, message)] = None

    def in_file_order(self) -> list[Diagnostic]:
        def position(found: Diagnostic) -> tuple[str, int, int]:
            at = found.location
            return (at.source.path, at.line, at.column) if at else ("", 0, 0)

        return sorted(self._found, key=position)

    @contextmanager
    def up_to(self, limit: int) -> Iterator[None]:
        """A block that ends at the error after the limit, since a wrong file may have a mistake on every line."""
        self._limit = limit
        with suppress(_TooManyErrors), self:
            yield

    def report(self) -> str:
        """All the errors and the first warnings, each with its line, and then a note of any that are not shown."""
        found = self.in_file_order()
        warnings = [each for each in found if each.severity == "warning"]
        hidden = set(warnings[self._limit :] if self._limit else ())
        shown = [each for each in found if each not in hidden]
        if hidden:
            shown.append(Diagnostic("note", None, f"{len(hidden):,} more warnings are not shown"))
        if self._is_past_limit:
            shown.append(Diagnostic("note", None, f"there are more errors; a run stops at the limit of {self._limit}"))
        return "".join(f"{each}\n" for each in shown)

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> bool:
        if not isinstance(error, InputError):
            return False
        for each in (error, *error.others):
            self.error(each.location, str(each))
        return True


def suggest(word: str, known: Iterable[str]) -> str:
    """The tail of a message: the nearest known word, if one is near."""
    import difflib

    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(word[:200].lower(), by_lower_case, n=1)
    return f"; did you mean `{by_lower_case[nearest[0]]}`?" if nearest else ""
