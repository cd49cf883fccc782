"""The cases of every tests/runtime/*/*_test.cpp. tests/runtime/sanitizers runs them again."""

import pytest

from support.cpp import CASES, check_case


@pytest.mark.parametrize(("program", "case"), CASES)
def test_case(built, tmp_path, program, case):
    check_case(built / "bin" / program, case, folder=tmp_path)
