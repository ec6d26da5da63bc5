"""Instances, webhooks, commands and settlements race on one store, under a simulated clock.

A seed decides everything, so `python -m benchmarks.simulation SEED` repeats a run exactly.
"""

from benchmarks.simulation.many import main

__all__ = ["main"]
