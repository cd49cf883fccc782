"""From figures to tables, and from tables to the page. Nothing is timed."""

from pathlib import Path

import pytest
import run
from machine import processor
from page import read_block, with_block
from settings import SLOW_PEERS, Settings
from tables import PEER_COLUMNS, Goal, Standing, duration, peer_rows, read_standings, size, table, times
from timing import fastest, read_timings

PAGE = "intro\n<!-- calls -->\nold\n<!-- /calls -->\ntext\n<!-- machine -->\nmine\n<!-- /machine -->\n"


@pytest.mark.parametrize(
    ("goal", "ratio", "verdict"),
    [
        (Goal(3, 5), 2.999, "**missed**"),
        (Goal(3, 5), 3, "met"),
        (Goal(3, 5), 5, "aim met"),
        (Goal(3), 100, "met"),
        (Goal(aim=1), 0.9, "aim missed"),
        (Goal(aim=1), 1, "aim met"),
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


def test_a_ratio_is_the_peers_cost_over_ours():
    rows = peer_rows("call", {"opmux": 2, "slow": 8, "fast": 1}, {"slow": Goal(3, 5)}) + peer_rows("own", {"opmux": 1})
    assert table(PEER_COLUMNS, rows).splitlines()[2:] == [
        "| call | 2.00 s | slow | 8.00 s | 4.00x | 3x | 5x | met |",
        "| | | fast | 1.00 s | 0.50x | | | |",
        "| own | 1.00 s | | | | | | |",
    ]


def test_the_chart_reads_the_rows_that_have_goals():
    rows = peer_rows("call", {"opmux": 1, "a": 1500, "b": 2, "c": 0.5}, {"a": Goal(1.7, 40), "c": Goal(aim=1)})
    other = table(list("abcdefgh"), [list("12345678")])
    assert read_standings(f"{other}\n\n{table(PEER_COLUMNS, rows)}\n\n{other}") == [
        Standing("call", "a", 1500, Goal(1.7, 40)),
        Standing("call", "c", 0.5, Goal(aim=1)),
    ]


def test_contenders_take_turns_and_keep_their_fastest():
    seconds = iter([5, 6, 1, 7, 3, 2])
    assert fastest(dict.fromkeys("ab", lambda: next(seconds)), 3) == {"a": 1, "b": 2}
    assert read_timings("w\ta\t3e9\nw\tb\t4e9\nw\ta\t2e9\nw\tb\t5e9\n") == {"w": {"a": 2, "b": 4}}


def test_a_block_is_replaced_and_the_rest_kept():
    page = with_block(PAGE, "calls", r"new \1")
    assert page == PAGE.replace("old", "\nnew \\1\n")
    assert with_block(page, "calls", read_block(page, "calls")) == page


@pytest.mark.parametrize("page", [PAGE.replace("<!-- /calls -->", ""), PAGE * 2])
def test_a_lost_or_repeated_marker_is_refused(page):
    with pytest.raises(SystemExit, match="one block from `<!-- calls -->`"):
        with_block(page, "calls", "new")


def test_the_page_never_mixes_machines_or_loses_a_peer():
    page = run.PAGE.read_text(encoding="utf-8")
    settings, machine = Settings(Path(), 1, SLOW_PEERS), read_block(page, "machine")
    assert run.reason_not_to_update(page, ["calls"], settings, machine) is None
    assert run.reason_not_to_update(page, list(run.PARTS), settings, "another") is None
    assert "every part" in run.reason_not_to_update(page, ["calls"], settings, "another")
    assert "every peer" in run.reason_not_to_update(page, ["calls"], settings._replace(peers=("torch",)), machine)


def test_the_chart_shows_the_pages_figures():
    standings = read_standings(run.PAGE.read_text(encoding="utf-8"))
    chart = run.CHART.read_text(encoding="utf-8")
    assert standings
    assert [each for each in standings if f">{times(each.ratio)}<" not in chart] == []


def test_the_processor_is_described():
    assert processor("model name\t: Fast 9\nflags\t: avx2 avx512f hypervisor\n") == "Fast 9, AVX-512, virtual machine"
