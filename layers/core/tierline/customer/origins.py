"""Which sites' pages may read a customer's answers, and which may act with their cookie."""

import os
import re
from collections.abc import Iterable

from tierline.customer.calls import Call
from tierline.errors import SettingsError
from tierline.request import Request
from tierline.runtime import settings

ANY = "*"

_ORIGIN = re.compile(r"https?://(?:[a-z0-9._-]+|\[[0-9a-f:.]+\])(?::[0-9]+)?")


class Origins:
    def __init__(self, named: str | Iterable[str] | None) -> None:
        if named is None:
            named = os.environ.get(settings.ALLOWED_ORIGIN) or ()
        self.named = {_checked(each) for each in ([named] if isinstance(named, str) else named)}

    def trusts(self, call: Call) -> bool:
        """Whether a page of the API's own, or of a named site, made the call. `*` names none."""
        headers = call.request.headers
        # Behind a proxy that ends TLS, a plain connection may stand for either scheme.
        is_https = call.request.is_https or headers.last("x-forwarded-proto") == "https"
        schemes = ["https"] if is_https else ["https", "http"]
        own = {_as_browsers_write(f"{scheme}://{headers.last('host')}") for scheme in schemes}
        return headers.last("origin") in own | self.named - {ANY}

    def cors_headers(self, request: Request) -> dict[str, str]:
        if (origin := request.headers.last("origin")) in self.named - {ANY}:
            return {
                "Access-Control-Allow-Origin": origin,
                "Access-Control-Allow-Credentials": "true",
            }
        return {"Access-Control-Allow-Origin": ANY} if ANY in self.named else {}


def _checked(text: object) -> str:
    origin = _as_browsers_write(text.removesuffix("/")) if isinstance(text, str) else ""
    if origin != ANY and not _ORIGIN.fullmatch(origin):
        raise SettingsError(
            f"{text!r:.80} is not an origin. Write a scheme and a host, with no path or "
            "wildcard, such as https://app.example.com."
        )
    return origin


def _as_browsers_write(origin: str) -> str:
    origin = origin.lower()
    return origin.removesuffix(":443" if origin.startswith("https:") else ":80")
