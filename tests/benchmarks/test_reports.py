"""From the saved figures to the tables, the page and the chart. Nothing is timed."""

import shutil
import sys

import pytest
import run
from report import page
from report.results import GOALS, RESULTS_FILE, Goal, Result, Results, at_least, at_most
from report.tables import duration, size, suite_table, times

SAVED = Results.load(RESULTS_FILE)
DOCUMENT = "intro\n<!-- calls -->\nold\n<!-- /calls -->\ntext\n<!-- machine -->\nmine\n<!-- /machine -->\n"


def test_the_page_and_the_readme_are_rendered_from_the_saved_figures():
    assert SAVED.suites.keys() == run.SUITES.keys()
    for path, text in page.render(SAVED).items():
        assert path.read_text(encoding="utf-8") == text, "run `python3 dev.py bench --render`"


def test_the_chart_shows_the_saved_figures():
    chart = page.CHART.read_text(encoding="utf-8")
    assert page.charted(SAVED)
    for work, peer, ratio, _ in page.charted(SAVED):
        assert f">{work} vs {peer}<".replace("`", "") in chart
        assert f">{times(ratio)}<" in chart


@pytest.mark.parametrize("suite", GOALS)
def test_each_goal_has_a_figure(suite):
    judged = {(each.work, each.baseline) for each in suite_table(suite, SAVED.suites[suite]).comparisons}
    assert judged == {(work, baseline) for work, goals in GOALS[suite].items() for baseline in goals}


def test_a_run_that_lacks_the_work_of_a_goal_is_refused():
    with pytest.raises(SystemExit, match=r"measured nothing for the goals of .*import opmux"):
        suite_table("imports", Result({}))


@pytest.mark.parametrize(
    ("goal", "ratio", "verdict"),
    [
        (at_least(3, 5), 2.999, "**missed**"),
        (at_least(3, 5), 3, "met"),
        (at_least(3, 5), 5, "aim met"),
        (at_least(3), 100, "met"),
        (at_least(None, 1), 0.9, "aim missed"),
        (at_least(None, 1), 1, "aim met"),
        (at_most(15, 8), 15.001, "**missed**"),
        (at_most(15, 8), 15, "met"),
        (at_most(15, 8), 8, "aim met"),
        (Goal(), 0.1, ""),
    ],
)
def test_verdicts(goal, ratio, verdict):
    assert goal.verdict(ratio) == verdict


def test_figures_have_three_digits():
    assert list(map(duration, (4e-10, 4.512e-9, 99.99e-9, 1.4e-6, 0.0123, 57.8))) == [
        "0.40 ns",
        "4.51 ns",
        "100 ns",
        "1.40 us",
        "12.3 ms",
        "57.8 s",
    ]
    assert (size(488_200), size(1_370_000), times(9.999), times(1234.4)) == ("488 KB", "1.37 MB", "10.0x", "1,234x")


def test_a_ratio_is_a_speed_unless_its_goal_limits_a_cost(monkeypatch):
    monkeypatch.setitem(GOALS, "calls", {"call": {"slow": at_least(3, 5)}, "choice": {"call": at_most(2)}})
    figures = {"call": {"opmux": 2, "slow": 8, "fast": 1}, "choice": {"opmux": 6, "call": 2}, "alone": {"opmux": 1}}
    speeds, costs = suite_table("calls", Result(figures)).text.split("\n\n")
    assert speeds.splitlines()[2:] == [
        "| call | 2.00 s | slow | 8.00 s | 4.00x | 3x | 5x | met |",
        "| | | fast | 1.00 s | 0.50x | | | |",
        "| alone | 1.00 s | | | | | | |",
    ]
    assert costs.splitlines()[2:] == ["| choice | 6.00 s | call | 2.00 s | 3.00x | 2x | | **missed** |"]


def test_a_block_is_replaced_and_the_rest_kept():
    assert page.with_blocks(DOCUMENT, {"calls": r"new \1"}) == DOCUMENT.replace("old", "\nnew \\1\n")


@pytest.mark.parametrize("document", [DOCUMENT.replace("<!-- /calls -->", ""), DOCUMENT * 2])
def test_a_lost_or_repeated_marker_is_refused(document):
    with pytest.raises(SystemExit, match="one block from `<!-- calls -->`"):
        page.with_blocks(document, {"calls": "new"})


def test_only_updates_that_suite_and_keeps_the_others(tmp_path, monkeypatch):
    new, rendered = Result({"`import opmux`": {"opmux": 1 / 3, "tvm-ffi": 1}}), []
    monkeypatch.setattr(run, "RESULTS_FILE", shutil.copy(RESULTS_FILE, tmp_path / "kept.json"))
    monkeypatch.setattr(run, "describe_machine", lambda build: SAVED.machine)
    monkeypatch.setattr(run, "measure", lambda suite, settings: new)
    monkeypatch.setattr(page, "write_docs", rendered.append)
    (tmp_path / "build").mkdir()
    monkeypatch.setattr(sys, "argv", ["run.py", str(tmp_path / "build"), "--only", "imports", "--update-docs"])
    run.main()
    rounded = {"imports": Result({"`import opmux`": {"opmux": 0.333333, "tvm-ffi": 1}})}
    assert Results.load(tmp_path / "build/kept.json").suites == rounded
    assert rendered == [Results.load(tmp_path / "kept.json")] == [Results(SAVED.machine, SAVED.suites | rounded)]


def test_the_page_never_mixes_machines_or_loses_a_peer():
    assert run.reason_not_to_update(SAVED, list(run.SUITES), run.SLOW_PEERS, {"Hardware": "another"}) == ""
    assert "every suite" in run.reason_not_to_update(SAVED, ["calls"], run.SLOW_PEERS, {"Hardware": "another"})
    assert "every peer" in run.reason_not_to_update(SAVED, ["calls"], ["torch"], SAVED.machine)


def test_the_processor_is_described():
    cpuinfo = "model name\t: Fast 9\nflags\t: avx2 avx512f hypervisor\n"
    assert run.describe_processor(cpuinfo) == "Fast 9, AVX-512, virtual machine"
