"""Noticing that signed-in callers are counted as guests, because nothing reads their sign-in."""

import re
import threading

from tierline.request import Request
from tierline.runtime.occasional import OccasionalLog

SAMPLE = 20  # requests; few, as a Lambda instance may not live to see many

_HEADERS = ("authorization", "x-api-key", "api-key", "x-auth-token")
_SESSION_COOKIE = re.compile(r"(?:^|;)[^=;]{0,40}(?:sess|sid\b|auth)[^=;]{0,40}=", re.I)


class UnreadWatch:
    def __init__(self) -> None:
        self._seen = self._unread = 0
        self._lock = threading.Lock()
        self._log = OccasionalLog()

    def see(self, request: Request, is_guest: bool, now: int) -> None:
        """For each request to a route with a cost."""
        is_unread = is_guest and _has_credentials(request)
        with self._lock:
            self._seen, self._unread = self._seen + 1, self._unread + is_unread
            if self._seen < SAMPLE:
                return
            unread, self._seen, self._unread = self._unread, 0, 0
        if unread * 2 > SAMPLE:
            fix = (
                "`identify` named nobody for them. Check that it reads those credentials."
                if request.has_own_users
                else "If your app has its own sign-in, pass `identify` to the middleware."
            )
            problem = "carry credentials that tierline does not read, and count as guests."
            self._log.warn("unread", f"Most requests to counted routes {problem} {fix}", now)


def _has_credentials(request: Request) -> bool:
    if not request.headers.has_any((*_HEADERS, "cookie")):  # as for most guests
        return False
    if any(map(request.headers.last, _HEADERS)):
        return True
    # Guests have sessions too, so a cookie says nothing once the app has been asked.
    cookies = ";".join(request.headers.all("cookie"))
    return not request.has_own_users and bool(_SESSION_COOKIE.search(cookies))
