"""Repeats the run of one seed, and prints what its audit finds."""

import sys

from benchmarks.simulation.run import simulate

result = simulate(int(sys.argv[1]))
print(*(f"{name}: {count}" for name, count in sorted(result.counts.items())), sep="\n")
sys.exit("\n".join(result.violations) or 0)
