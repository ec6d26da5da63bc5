"""Warnings that any request could cause, and that must not flood the log."""

import logging
import threading

from tierline.runtime.clock import MINUTE

log = logging.getLogger("tierline")


class OccasionalLog:
    """Logs each cause at most once a minute. Causes are the code's own words, never a caller's."""

    def __init__(self) -> None:
        self._logged_at: dict[str, int] = {}
        self._lock = threading.Lock()

    def warn(self, cause: str, message: str, now: int, level: int = logging.WARNING) -> None:
        with self._lock:
            last = self._logged_at.get(cause)
            if last is not None and abs(now - last) < MINUTE:  # a clock can be set back
                return
            self._logged_at[cause] = now
        log.log(level, "%s", message, extra={"cause": cause})
