"""`opmux import-table`: a table gives its own values however it was saved, and what is written is a valid file."""

import csv
import io
import json
import tempfile
from pathlib import Path

from opmux_gen.emit.rows import encode_rows
from opmux_gen.frontend.heuristics.templates import read_heuristics
from opmux_gen.model.diagnostics import Diagnostics
from support.generator import generator

NUMBERS = (1, 0, -7, 4096, 0.5, 1e-7, 1e22, 2**53 + 1, 2**63 - 1)
TEXTS = ("k", "a b", 'say "x"', "a,b;c\td", "no", "null", "~", "0x10", "é\U0001f600", "a: #b", "{x}", "*", "two\nlines")
VALUES = (NUMBERS, TEXTS, (True, False))
PIECES = (*",;\t\"'{}[]:#.-+_ e09", "#N/A", "####", "1,000", "1e999", "NaN", "null", "true", "\\u", "\\ud800", "\r")
PIECES += ("M", "A", "gfx942", "sm_90", "torch.", '"triton_version":', '"<<":', "9223372036854775807", "=", "_down")
COLUMNS = ("--at=M,N", "--params=A,B", "--column=card=model", "--column=gfx=arch", "--column=type=dtype")


def check(choices):
    """Gives whether the table was imported."""
    kinds = [choices.pick(VALUES) for _ in "AB"]
    sizes = dict.fromkeys([1, *choices.several(lambda: 1 + choices.below(256), 4)])
    table = {size: [choices.pick(kind) for kind in kinds] for size in sizes}
    name, text, options = choices.pick((_as_csv, _as_json))(choices, table)
    is_valid = not choices.one_in(2)
    if not is_valid and name.endswith("json") and choices.one_in(4):
        name = "".join(c for c in choices.damage(name[:-5], PIECES)[:60] if c.isprintable() and c != "/") + ".json"
    elif not is_valid:
        text = choices.damage(text, PIECES)
    with tempfile.TemporaryDirectory() as folder:
        path, out = Path(folder, name), Path(folder, "rows.yaml")
        path.write_bytes(text.encode(choices.pick(("utf-8", "utf-8-sig", "utf-16"))))
        outcome = generator("import-table", path, "--template=t", f"--out={out}", *options)
        assert out.exists() == (outcome.status == 0) == (": error: " not in outcome.err), outcome.err
        if outcome.status:
            assert not is_valid, (text, outcome.err)
            assert all(each.startswith(folder) for each in outcome.messages if ": error: " in each), outcome.err
            return False
        rows = _rows(out, text)
    if is_valid:
        assert repr({dict(row.at)["M"]: list(*row.configs) for row in rows}) == repr(table), text
    return True


def _rows(path, table):
    diagnostics = Diagnostics()
    templates = read_heuristics([str(path)], "cuda", (), diagnostics).templates
    assert not diagnostics.has_errors, (table, diagnostics.report())
    assert "".join(encode_rows(templates)).encode()
    return templates[0].rows


def _as_json(choices, table):
    data = {size: dict(zip("AB", config, strict=True)) for size, config in table.items()}
    layout = {"indent": choices.pick((None, 4, "\t")), "separators": choices.pick((None, (",", ":"), (" ,", "\n: ")))}
    text = json.dumps(data, ensure_ascii=choices.one_in(2), **layout)
    return f"E=8,device_name=NVIDIA_H200{choices.pick(('', ',dtype=fp8', ',shape=[1, 2]', '_down'))}.json", text, ()


def _as_csv(choices, table):
    delimiter, text = choices.pick(",;\t"), io.StringIO()
    quoting, line_end = choices.pick((csv.QUOTE_MINIMAL, csv.QUOTE_ALL)), choices.pick(("\n", "\r\n"))
    writer = csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator=line_end)
    text.write(choices.pick(("", "My table\n", '# a "comment\n', "\n")))
    trailing = [""] * choices.below(3)
    writer.writerow(["M", "N", "A", "B", "card", "gfx", "type", "us", *trailing])
    for size, config in table.items():
        point = [choices.pick((size, f"{size}.0", f" {size} ")), choices.pick(("", 64) if len(table) == 1 else (64,))]
        writer.writerow([*point, *config, "NVIDIA H200", "sm_90", "torch.float16", "1,5", *trailing])
        writer.writerows([["", ""]] * choices.below(2))
    nearest = choices.pick(((), ("--nearest=M",), ("--nearest=M=up",)))
    return "table.csv", text.getvalue(), (*COLUMNS, *nearest)
