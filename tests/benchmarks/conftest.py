import sys

from support.building import ROOT

# benchmarks/run.py is a script, which imports `suites` and `report` from its own folder.
sys.path.append(str(ROOT / "benchmarks"))
