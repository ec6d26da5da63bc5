"""Django closes its database connections only on the threads that serve its requests."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


def closing_new_connections(call: Callable[[], T]) -> T:
    """For an app's own code on a thread of ours, where each would leave Django's pool for good."""
    if not ("django.db" in sys.modules and sys.modules["django.conf"].settings.configured):
        return call()
    before = _open_connections()
    try:
        return call()
    finally:
        for connection in _open_connections() - before:
            connection.close()


def _open_connections() -> set[Any]:
    known = sys.modules["django.db"].connections.all(initialized_only=True)
    return {each for each in known if each.connection is not None}
