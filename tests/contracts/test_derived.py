"""What is derived from the generator's tables, and committed, is up to date."""

import runpy

from support.building import ROOT


def test_nothing_derived_is_stale():
    derived = runpy.run_path(str(ROOT / "tools/derive.py"))["derived_files"]()
    assert "case DType::Float32" in derived[ROOT / "csrc/include/opmux/dtype.h"]
    stale = [path.name for path, text in derived.items() if path.read_text(encoding="utf-8") != text]
    assert not stale, "run `python3 dev.py derive`"
