"""Reading from services that may be slow or down: a hard deadline, and JSON over HTTP."""

import contextvars
import json
import threading
import time
import urllib.request
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from tierline.errors import RemoteError, RemoteUnavailable

T = TypeVar("T")


def within(seconds: float, call: Callable[[], T], threads: threading.Semaphore | None = None) -> T:
    """The call's result, or RemoteError.

    A socket's time-out covers neither DNS nor an answer that drips in, so this waits on a thread.
    `threads` bounds how many may hang. A pool's would keep the process from ever ending.
    """
    result: Future[T] = Future()
    started, threads = time.perf_counter(), threads or threading.Semaphore()
    if not threads.acquire(timeout=seconds):
        raise RemoteUnavailable("too many earlier calls have not returned")

    def run() -> None:
        try:
            result.set_result(call())
        except Exception as error:  # noqa: BLE001 (raised again below)
            result.set_exception(error)
        finally:
            threads.release()

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    with as_remote_errors():
        try:
            return result.result(started + seconds - time.perf_counter())
        except TimeoutError:
            raise RemoteUnavailable(f"no answer within {seconds} s") from None


@contextmanager
def as_remote_errors() -> Iterator[None]:
    try:
        yield
    except RemoteError:
        raise
    except Exception as error:
        kind = RemoteUnavailable if isinstance(error, OSError) else RemoteError
        raise kind(f"{type(error).__name__}: {error}") from error


def get_json(url: str, timeout: float, bearer: str | None = None) -> Any:
    """Any status but 200 is an error."""
    headers = {"Authorization": f"Bearer {bearer}"} if bearer else {}
    status, body = get(url, timeout, headers)
    if status != 200:
        kind = RemoteUnavailable if status >= 500 else RemoteError
        raise kind(f"answered with status {status}")
    return json.loads(body)


def get(
    url: str, timeout: float, headers: Mapping[str, str], megabytes: int = 1
) -> tuple[int, bytes]:
    """The status and the body. Redirects are not followed: they would leak `headers`."""
    if not all(value.isprintable() for value in headers.values()):  # http.client would quote it
        raise RemoteError("the secret holds a line break or a control character")
    headers = {"Accept": "application/json", "User-Agent": "tierline", **headers}
    with _opener().open(urllib.request.Request(url, headers=headers), timeout=timeout) as answer:
        body = answer.read((megabytes << 20) + 1)
    if len(body) > megabytes << 20:
        raise RemoteError(f"answered with more than {megabytes} MB")
    return answer.status, body


@cache
def _opener() -> urllib.request.OpenerDirector:
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.ProxyHandler())
    opener.add_handler(urllib.request.HTTPHandler())
    opener.add_handler(urllib.request.HTTPSHandler())
    return opener
