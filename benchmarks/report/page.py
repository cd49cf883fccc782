"""Renders the documents that show the results. Nothing is ever read back from them.

docs/performance.md and the README are prose with generated blocks, each between `<!-- name -->` and `<!-- /name -->`.
results.py has the numbers and the goals, tables.py turns them into Markdown, and chart.py draws them.
"""

from __future__ import annotations

import re
from pathlib import Path

from report.results import Results
from report.tables import Comparison, machine_table, markdown, suite_table

ROOT = Path(__file__).resolve().parents[2]
PAGE = ROOT / "docs/performance.md"
CHART = PAGE.with_suffix(".svg")
README = ROOT / "README.md"

CHARTED_SUITES = ("calls", "generation", "compilation", "imports")

# The README's rows: its words for the work and for the peer, and then the suite, the work and the peer in the results.
HEADLINES = (
    ("A call through `torch.ops`", "`TORCH_LIBRARY`", "torch", "`add(a, b)`, inference mode", "`TORCH_LIBRARY`"),
    ("The same, with gradients on", "`TORCH_LIBRARY`", "torch", "`add(a, b)`, gradients on", "`TORCH_LIBRARY`"),
    ("In `torch.compile`", "`TORCH_LIBRARY`", "torch", "`add(a, b)`, each of a compiled graph", "`TORCH_LIBRARY`"),
    ("In `jax.jit`", "An XLA FFI handler", "jax", "`add(a, b)`, each of a jitted program", "an FFI handler"),
    ("A direct call on torch tensors", "`torch.ops`", "calls", "`add(a, b, out=c)`, one kernel, torch", "`torch.ops`"),
    ("", "tvm-ffi", "calls", "`add(a, b, out=c)`, one kernel, torch", "tvm-ffi"),
    ("A direct call on NumPy arrays", "pybind11", "calls", "`add(a, b, out=c)`, one kernel, NumPy", "pybind11"),
    ("", "nanobind", "calls", "`add(a, b, out=c)`, one kernel, NumPy", "nanobind"),
    ("A typed C++ call", "PyTorch's dispatcher", "calls", "C++ typed call, empty kernel", "c10"),
    ("A first `load_inline`", "torch", "loading", "A first `load_inline`", "torch"),
    ("", "tvm-ffi", "loading", "A first `load_inline`", "tvm-ffi"),
    ("Compiling 100 operators", "`TORCH_LIBRARY`", "compilation", "Compile a 100-op module", "torch"),
    ("", "nanobind", "compilation", "Compile a 100-op module", "nanobind"),
)


def with_blocks(document: str, blocks: dict[str, str]) -> str:
    for name, text in blocks.items():
        found = list(re.finditer(rf"^<!-- {name} -->\n(.*?)^<!-- /{name} -->$", document, re.DOTALL | re.MULTILINE))
        if len(found) != 1:
            raise SystemExit(f"the page must have one block from `<!-- {name} -->` to `<!-- /{name} -->`")
        # Without the empty lines, Markdown would take a marker for a row of the table.
        document = f"{document[: found[0].start(1)]}\n{text}\n\n{document[found[0].end(1) :]}"
    return document


def _summary(results: Results) -> str:
    tables = {suite: suite_table(suite, result) for suite, result in results.suites.items()}
    judged = [(suite, each) for suite in tables for each in tables[suite].comparisons if each.goal.target is not None]
    missed = [f"- {each.work}, in the suite `{suite}`" for suite, each in judged if each.goal.is_missed(each.ratio)]
    count = f"{len(judged) - len(missed)} of the {len(judged)} targets are met."
    return "\n".join([f"{count} These are missed:\n", *missed]) if missed else count


def _headlines(results: Results) -> str:
    rows = []
    for work_title, peer_title, suite, work, peer in HEADLINES:
        seconds = results.suites[suite].figures[work]
        ratio = seconds[peer] / seconds["opmux"]
        rows.append([work_title, peer_title, f"{ratio:.{(ratio < 0.995) + (ratio < 9.95)}f}x"])
    return markdown(("Work", "Peer", "opmux's speed"), rows)


def render(results: Results) -> dict[Path, str]:
    """The new text of each Markdown file."""
    page = {suite: suite_table(suite, result).text for suite, result in results.suites.items()}
    page |= {"machine": machine_table(results.machine), "summary": _summary(results)}
    blocks = {PAGE: page, README: {"speed": _headlines(results)}}
    return {path: with_blocks(path.read_text(encoding="utf-8"), blocks[path]) for path in blocks}


def charted(results: Results) -> list[Comparison]:
    """The rows that have a goal for opmux's speed over a peer."""
    tables = (suite_table(suite, results.suites[suite]) for suite in CHARTED_SUITES)
    return [each for table in tables for each in table.comparisons if not each.goal.is_upper_bound]


def write_docs(results: Results) -> None:
    from report.chart import chart_svg  # nothing else needs matplotlib

    for path, text in (render(results) | {CHART: chart_svg(charted(results))}).items():
        path.write_text(text, encoding="utf-8")
