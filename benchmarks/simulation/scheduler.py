"""Runs tasks one at a time, in the order of a simulated clock."""

import heapq
import itertools
from collections.abc import Callable

from greenlet import getcurrent, greenlet


class Scheduler:
    """A task is ordinary blocking code, and gives way to the others whenever it waits."""

    def __init__(self, now: int) -> None:
        self.now = now  # milliseconds
        self._waiting: list[tuple[int, int, greenlet]] = []
        self._arrivals = itertools.count()
        self._home = getcurrent()

    def start(self, delay: int, task: Callable[[], object]) -> None:
        self._wake(greenlet(task, self._home), delay)

    def wait(self, milliseconds: int) -> None:
        self._wake(getcurrent(), milliseconds)
        self._home.switch()

    def run(self) -> None:
        """Until every task has ended."""
        while self._waiting:
            self.now, _, task = heapq.heappop(self._waiting)
            task.switch()

    def _wake(self, task: greenlet, delay: int) -> None:
        heapq.heappush(self._waiting, (self.now + delay, next(self._arrivals), task))
