"""A request, reduced to what a decision needs."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tierline.user import Identified

HeaderLines = Iterable[tuple[str, str]]


class Headers:
    """Header lines by name, in any letter case."""

    def __init__(self, lines: HeaderLines = ()) -> None:
        self._lines: dict[str, list[str]] = {}
        for name, value in lines:
            self._lines.setdefault(name.lower(), []).append(value)

    def all(self, name: str) -> list[str]:
        return self._lines.get(name.lower(), [])

    def has_any(self, names: Iterable[str]) -> bool:
        """The names are in lower case."""
        return not self._lines.keys().isdisjoint(names)

    def lines(self) -> list[tuple[str, str]]:
        return [(name, value) for name, values in self._lines.items() for value in values]

    def last(self, name: str) -> str:
        return lines[-1] if (lines := self.all(name)) else ""


class Request:
    """`path` is as it was sent, still percent-encoded. `address` is the connection's own.

    `user` is whom the app has signed in by its own means: a `User`, or just an id.
    """

    def __init__(
        self,
        method: str,
        path: str,
        address: str,
        headers: HeaderLines = (),
        user: "Identified" = None,
    ) -> None:
        self.method = method
        self.path = path
        self.address = address
        self.headers = Headers(headers)
        self.user = user
        # The rest are for adapters, and not public.
        self.address_is_copied = False  # it may be from X-Forwarded-For, and not the connection's
        self.forwarded_for_is_callers = False  # the caller wrote all of that header, and no proxy
        self.has_own_users = user is not None  # the app signs people in, if not this caller
        self.mount = ""  # what stands before the path in the URL, such as a stage
        self.query = ""
        self.is_https = False
