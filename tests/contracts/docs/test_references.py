"""What the manual points to exists, and what the product accepts is in the manual."""

import itertools
import json
import re

import pytest
from contracts.docs.pages import PAGES, tokens

from support.building import ROOT
from support.generator import generator
from support.surface import field_names, flags_by_command

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def inline(page, kind):
    return [child for token in tokens(page) for child in token.children or () if child.type == kind]


def links(page):
    """As pairs of a file and an anchor."""
    targets = [
        token.attrs.get("href") or token.attrs["src"] for token in inline(page, "link_open") + inline(page, "image")
    ]
    local = (target.partition("#") for target in targets if "://" not in target)
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in local]


def anchors(page):
    """As GitHub makes them."""
    headings = (text.content for tag, text in itertools.pairwise(tokens(page)) if tag.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def words_of(*names):
    return {
        word for name in names for word in re.findall(r"[\w-]+", (ROOT / "docs" / name).read_text(encoding="utf-8"))
    }


@each_page
def test_links_lead_somewhere(page):
    assert [
        (path, anchor) for path, anchor in links(page) if not path.exists() or (anchor and anchor not in anchors(path))
    ] == []


@each_page
def test_named_files_exist(page):
    folders = {
        "benchmarks|cmake|csrc|examples|python|tests|tools": ROOT,
        "emit|frontend|lower|model": ROOT / "tools/opmux_gen",
    }
    names = [token.content for token in inline(page, "code_inline")]
    paths = [root / name for name in names for top, root in folders.items() if re.fullmatch(rf"({top})/[\w./]*", name)]
    assert [path for path in paths if not path.exists()] == []


def test_the_map_from_torchgen_names_what_exists():
    table = (ROOT / "docs/migrating.md").read_text(encoding="utf-8").partition("## Where each job is done")[2]
    names = set(re.findall(r"\w+", " ".join(re.findall(r"`([\w.:]+)`", re.sub(r"(?m)^\|.*? \| ", "", table)))))
    sources = [*(ROOT / "tools/opmux_gen").rglob("*.py"), *(ROOT / "csrc").rglob("*.cpp")]
    assert "wrapper_definitions" in names
    assert names - {word for path in sources for word in re.findall(r"\w+", path.read_text(encoding="utf-8"))} == set()


def test_the_readme_links_to_each_page_and_example():
    linked = {path for path, _ in links(PAGES[0])}
    assert {*PAGES[1:], *(ROOT / "examples").iterdir()} - linked == set()


@pytest.mark.parametrize(
    ("kind", "pages"),
    [
        ("operators", ("operators.md", "declared.md")),
        ("heuristics", ("heuristics.md",)),
        ("backend", ("backends.md",)),
        ("selection", ("backends.md",)),
    ],
)
def test_each_yaml_field_is_described(kind, pages):
    named = {field for field in field_names(json.loads(generator("schema", kind).out)) if field.islower()}
    assert len(named) > 5
    assert named - words_of(*pages) == set()


def test_each_python_name_is_described():
    pinned = (ROOT / "tests/contracts/interface/python_names.txt").read_text(encoding="utf-8")
    names = set(re.findall(r"^(?:class opmux|opmux|  )[\w.]*\.(?!__)(\w+)", pinned, re.MULTILINE))
    assert "get_template_heuristic" in names
    assert names - words_of(*(page.name for page in PAGES if page.parent.name == "docs")) == set()


def test_each_command_and_option_is_described():
    flags = flags_by_command()
    assert "--template" in flags["import-table"]
    assert {*filter(None, flags)}.union(*flags.values()) - words_of("cli.md", "tuning.md", "heuristics.md") == set()
