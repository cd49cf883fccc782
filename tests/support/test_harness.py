"""What a failed CHECK of harness.h prints."""

from pathlib import Path

import pytest

from support.building import run
from support.tools import clang

HERE = Path(__file__).parent
PRELUDE = """
#include <map>
#include <memory>
#include <vector>
#include "harness.h"

namespace shapes {
struct Square { int side; bool operator==(Square other) const { return side == other.side; } };
std::string to_string(Square square) { return "square of " + std::to_string(square.side); }
struct Opaque { bool operator!=(Opaque) const { return false; } };
enum class Colour { Red, Green };
}
using namespace shapes;
using Rows = std::vector<std::vector<int>>;
int calls = 0;

TEST(passing) {
  CHECK(++calls == 1 || ++calls == 0);
  CHECK(calls == 0 || calls == 1);
  CHECK(std::make_unique<int>() && Rows{{1}}.size() == 1 && 1 << 2 > 3);
  if (calls == 1) CHECK(calls ? true : false); else CHECK(false);
}
"""
# A false condition, and the values that are printed below it.
FAILURES = {
    "1 + 1 == 3": "2 == 3",
    "++calls != 1": "1 != 1",
    "Rows().size() > 0": "0 > 0",
    "0.1 + 0.2 <= 0.3": "0.30000000000000004 <= 0.3",
    "'b' < 'a'": "'b' < 'a'",
    "false >= true": "false >= true",
    'std::string("a b") == "c"': '"a b" == "c"',
    "Square{2} == Square{3}": "square of 2 == square of 3",
    "Colour::Red == Colour::Green": "0 == 1",
    "Rows{{1, 2}, {}} == Rows{{3}}": "[[1, 2], []] == [[3]]",
    "std::map<int, bool>{{1, true}} == std::map<int, bool>{}": "[(1, true)] == []",
    "std::optional<int>(4) == std::optional<int>()": "4 == null",
    "static_cast<const char*>(nullptr) != nullptr": "null != null",
    "static_cast<int*>(nullptr) != nullptr": "0x0 != null",
    "Opaque() != Opaque()": "? != ?",
    "calls == 5 && calls == 0": "0 == 5",
    "calls == 0 && calls == 5": None,
    "std::unique_ptr<int>()": None,
}


@pytest.fixture(scope="module", params=["gcc", "clang"])
def program(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("harness")
    cases = [f"TEST(case_{number}) {{ CHECK({condition}); }}" for number, condition in enumerate(FAILURES)]
    (folder / "cases.cpp").write_text("\n".join([PRELUDE, *cases]))
    flags = ("-std=c++17", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-I", HERE)
    run("c++" if request.param == "gcc" else clang(), *flags, "cases.cpp", HERE / "harness.cpp", cwd=folder)
    return folder / "a.out"


def test_a_true_condition_is_evaluated_once_and_prints_nothing(program):
    assert run(program, "passing").stderr == ""


@pytest.mark.parametrize(("number", "condition"), list(enumerate(FAILURES)))
def test_a_false_condition_prints_its_values(program, number, condition):
    place, _, message = run(program, f"case_{number}", status=1).stderr.partition(": failed: ")
    assert place.startswith("cases.cpp:")
    assert message == condition + (f"\n  with {FAILURES[condition]}\n" if FAILURES[condition] else "\n")
