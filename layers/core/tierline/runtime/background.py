"""Work that a process does apart from its requests, and what a fork's child must forget of it."""

import atexit
import os
from collections.abc import Callable
from contextlib import suppress
from threading import Lock, Timer
from typing import Protocol
from weakref import WeakSet

from tierline.runtime.django_connections import closing_new_connections

DELAY = 5.0  # seconds


class Forkable(Protocol):
    def start_afresh(self) -> None:
        """Drops what is the parent's to finish, and makes its locks anew."""


class Closable(Protocol):
    def close(self) -> None: ...


_closable = WeakSet[Closable]()
_forkable = WeakSet[Forkable]()
_at_exit = WeakSet["Later"]()


def start_afresh_after_a_fork(part: Forkable) -> None:
    """And now, too."""
    part.start_afresh()
    _forkable.add(part)


def close_at_exit(part: Closable) -> None:
    """After the last work, which may still need it."""
    _closable.add(part)


class Later:
    """Runs `work` on a thread some seconds after it is asked to, and `last_work` at exit."""

    def __init__(self, work: Callable[[], None], last_work: Callable[[], None]) -> None:
        self.last_work = last_work
        self._work = work
        start_afresh_after_a_fork(self)
        _at_exit.add(self)

    def start_afresh(self) -> None:
        self._timer: Timer | None = None
        self._lock = Lock()

    def ask(self) -> None:
        with self._lock:
            if self._timer is None:
                timer = Timer(DELAY, self._on_time)
                timer.name, timer.daemon = "tierline-later", True
                with suppress(RuntimeError):  # no thread is to be had; the next call tries again
                    timer.start()
                    self._timer = timer

    def _on_time(self) -> None:
        with self._lock:
            self._timer = None
        closing_new_connections(self._work)  # it may call the app


@atexit.register
def _finish_all() -> None:
    for later in list(_at_exit):
        later.last_work()
    for part in list(_closable):
        part.close()


def _start_all_afresh() -> None:
    for part in list(_forkable):
        part.start_afresh()


if hasattr(os, "register_at_fork"):  # Windows does not fork
    os.register_at_fork(after_in_child=_start_all_afresh)
