"""What the store could not take. A process keeps it, and stores it when the store is back."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from tierline.accounts.core import Core
from tierline.counting.stored_keys import CORRECTABLE_FOR
from tierline.errors import StoreError, StoreUnavailable
from tierline.metering.faults import StoreGuard
from tierline.runtime.background import DELAY, Later, start_afresh_after_a_fork
from tierline.runtime.clock import millis
from tierline.runtime.occasional import OccasionalLog

T = TypeVar("T")

log = logging.getLogger("tierline")

MAX_REQUESTS = 50_000  # that wait to be counted
MAX_SIZE = 60_000  # with all else, so that refunds and settlements still find room
_TASKS_FOR_A_REQUEST = 4  # each adds a call or two to its time
_FAILURES_IN_A_TURN = 3


@dataclass
class Task:
    run: Callable[[], object]  # after a StoreError it is called again, and has its effect once
    what: object  # for the log, such as "a refund of 3 units to 'user:42'"
    since: int
    size: int = 1
    is_over: bool = False


class Backlog:
    """Requests work it off a little at a time. With a timer, so does a thread."""

    def __init__(self, core: Core, guard: StoreGuard, has_timer: bool) -> None:
        self._core = core
        self._guard = guard
        self._later = Later(self._work_on_a_thread, self.flush) if has_timer else None
        self._log = OccasionalLog()
        self.on_kept: Callable[[], object] = lambda: None  # told when `attempt` fails
        start_afresh_after_a_fork(self)

    def start_afresh(self) -> None:
        self._tasks: deque[Task] = deque()
        self._working = threading.RLock()  # a task may call the app, which may call `flush`
        self._sizing = threading.Lock()
        self._size = self._uncounted = self._rests_until = 0

    def attempt(self, run: Callable[[], T], what: object) -> T | None:
        """Runs it now if the store will have it. Otherwise it is kept, and this gives None."""
        try:
            return self._guard.run(run, self._core.now())
        except StoreError:
            self.on_kept()
            if self.add(run, what):  # in Lambda, a process can end without a word
                log.warning("The store did not take this, so the backlog keeps it: %s.", what)
            return None

    def add(self, run: Callable[[], object], what: object) -> Task | None:
        with self._sizing:
            has_room = self._size < MAX_SIZE
            self._size += has_room
        if not has_room:
            log.error("The backlog is full, so this is lost: %s.", what)
            return None
        self._tasks.append(task := Task(run, what, self._core.now()))
        if self._later:
            self._later.ask()
        return task

    def has_room_for_a_request(self, now: int) -> bool:
        """If not, it logs the request as one that goes uncounted."""
        if self._size < MAX_REQUESTS:
            return True
        self._uncounted += 1
        message = f"The backlog is full. So far, {self._uncounted:,} requests have gone uncounted."
        self._log.warn("full", message, now, logging.ERROR)
        return False

    def grow(self, task: Task) -> bool:
        """For a task that takes one more request along. False if it is over."""
        with self._sizing:
            if not task.is_over:
                self._size, task.size = self._size + 1, task.size + 1
            return not task.is_over

    def catch_up(self, now: int) -> None:
        """A request's share of the work."""
        is_due = self._tasks and now >= self._rests_until and not self._guard.is_down
        if is_due and self._working.acquire(blocking=False):
            try:
                if self._work(_TASKS_FOR_A_REQUEST, failures=1):
                    self._rests_until = now + millis(DELAY)
            finally:
                self._working.release()

    def flush(self) -> None:
        """Names what is left in the log, since the process may be about to end."""
        with self._working:
            error = self._work()
            for task in list(self._tasks) if error else ():
                log.error("Not stored, and lost if this process ends: %s. %s", task.what, error)

    def _work_on_a_thread(self) -> None:
        with self._working:
            if error := self._work():
                log.warning("The backlog waits with %d tasks: %s", len(self._tasks), error)
        if self._tasks and self._later:
            self._later.ask()

    def _work(self, most: float = float("inf"), failures: int = _FAILURES_IN_A_TURN) -> str:
        """Gives the error that stopped it, if one did."""
        while self._tasks and most > 0:
            task, most = self._tasks.popleft(), most - 1
            try:
                self._run(task)
                self._end(task)
            except StoreError as error:
                self._tasks.append(task)  # at the back, where it holds no other up
                if (failures := failures - 1) == 0 or isinstance(error, StoreUnavailable):
                    return str(error) or type(error).__name__
            except Exception:
                log.exception("This could not be stored, and is lost: %s.", task.what)
                self._end(task)
            except BaseException:
                self._tasks.append(task)
                raise
        return ""

    def _run(self, task: Task) -> None:
        if self._core.now() > task.since + CORRECTABLE_FOR:
            log.error("The store did not take this for a day, so it is lost: %s.", task.what)
        else:
            self._guard.insist(task.run)

    def _end(self, task: Task) -> None:
        with self._sizing:
            self._size, task.is_over = self._size - task.size, True
