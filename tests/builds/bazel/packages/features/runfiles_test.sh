#!/bin/sh
# Runs on a copy of the runfiles with no links, as on a remote worker, and with no opmux installed.
set -e
cp -RL . "$TEST_TMPDIR/copy"
cd "$TEST_TMPDIR/copy"
"$PYTHON" -S -c '
from features import mine
import opmux.heuristics
assert mine.answer() == 42
assert "/copy/features/mine.abi3.so.staged/" in opmux.__file__
assert opmux.heuristics.get_registered_heuristic_class("mine::tile", "cpu", "mm")
'
