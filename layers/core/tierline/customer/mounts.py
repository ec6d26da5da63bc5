"""The adapters' options `account`, `webhooks` and `limit_page`: the paths that tierline answers."""

import re
from collections.abc import Callable, Iterable

from tierline.customer.calls import Endpoint
from tierline.errors import SettingsError
from tierline.limiter import Limiter

_PREFIX = re.compile(r"(?:/[\w~-][\w.~-]*)*/?", re.ASCII)


class Mounts:
    def __init__(
        self,
        limiter: Limiter,
        account: str | None,
        webhooks: str | None,
        allowed_origins: str | Iterable[str] | None,
        limit_page: str | None = None,
    ) -> None:
        self._finders: list[tuple[str, Callable[[str], Endpoint | None]]] = []
        if account is not None:
            from tierline.customer.account import AccountRoutes

            routes = AccountRoutes(limiter, allowed_origins)
            self._finders.append((_prefix("account", account, "/tierline"), routes.find))
        if webhooks is not None:
            from tierline.customer.webhooks import WebhookRoutes

            prefix = _prefix("webhooks", webhooks, "/webhooks")
            self._finders.append((prefix, WebhookRoutes(limiter).find))
        if limit_page is not None:
            from tierline.customer.limit_page import LimitPageRoute

            prefix = _prefix("limit_page", limit_page, "/limite")
            self._finders.append((prefix, LimitPageRoute(limiter, account).find))

    def find(self, path: str) -> Endpoint | None:
        """None for a path that is the app's, and so subject to the policy."""
        for prefix, find in self._finders:
            if f"{path}/".startswith(prefix) and (route := find(path[len(prefix) :])):
                return route
        return None


def _prefix(option: str, path: object, example: str) -> str:
    if not (isinstance(path, str) and path and _PREFIX.fullmatch(path)):
        raise SettingsError(f'{option} is {path!r:.80}. Give a plain path, such as "{example}".')
    return path.removesuffix("/") + "/"
