"""What the adapters that run inside a framework share."""

from typing import Protocol

from tierline.accounts.callback import CallbackSource, Host
from tierline.adapters.exchange import HeaderChanges
from tierline.limiter import Limiter

COUNTED_TWICE = (
    "This app is also wrapped in QuotaMiddleware from tierline.wsgi or tierline.asgi, so each "
    "request would count twice. Remove that wrapper."
)


class ResponseHeaders(Protocol):
    def __setitem__(self, name: str, value: str, /) -> None: ...
    def __delitem__(self, name: str, /) -> None: ...


def host_plan_for(limiter: Limiter, host: Host) -> None:
    if isinstance(source := limiter.core.source, CallbackSource):
        source.host = host


def change_headers(headers: ResponseHeaders, changes: HeaderChanges) -> None:
    for name in changes.dropped:
        del headers[name]
    for name, value in changes.added.items():
        headers[name] = value
