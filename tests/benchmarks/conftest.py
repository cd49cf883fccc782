import sys

from support.building import ROOT

# The benchmarks are scripts, which import one another from their folder.
sys.path.append(str(ROOT / "benchmarks"))
