"""For a Python Lambda function: behind the authorizer, or with `protect` in its place.

A function that only adds the headers loads nothing of the limiter, so the rest is imported late.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import partial, wraps
from typing import TYPE_CHECKING, Any

from tierline.answers import headers_from

if TYPE_CHECKING:
    from tierline.limiter import Limiter
    from tierline.user import Identified

__all__ = ["protect", "quota_headers", "settle"]

Handler = Callable[..., Any]


def protect(
    limiter: "Limiter",
    *,
    identify: "Callable[[Any], Identified] | None" = None,
    account: str | None = None,
    webhooks: str | None = None,
    limit_page: str | None = None,
    allowed_origins: str | Iterable[str] | None = None,
) -> Callable[[Handler], Handler]:
    """Decorates a handler of a REST API, an HTTP API, a function URL or a load balancer.

    The handler finds the context in `event["requestContext"]["tierline"]`. Pages on
    `allowed_origins`, by default the setting TIERLINE_ALLOWED_ORIGIN, can read a refusal.
    `identify` takes the event, and returns the app's own user or None. The customer's own
    routes are served under `account`, webhooks under `webhooks` and the limit page at `limit_page`.
    """
    from tierline.lambdas.protected import Protection

    protection = Protection(
        limiter,
        allowed_origins,
        identify=identify,
        account=account,
        webhooks=webhooks,
        limit_page=limit_page,
    )

    def decorate(handler: Handler) -> Handler:
        @wraps(handler, updated=())
        def protected(event: Any, context: object, *args: Any, **kwargs: Any) -> Any:
            return protection.handle(event, partial(handler, event, context, *args, **kwargs))

        return protected

    return decorate


def settle(event: Mapping[str, Any], units: int) -> None:
    """Replaces the estimate of this event's request with its true cost. The first call stands.

    If the store fails, the backlog keeps it. Raises InputError for bad units.
    """
    from tierline.lambdas.settling import settle_context

    settle_context(_context_in(event), units)


def quota_headers(event: Mapping[str, Any]) -> dict[str, str]:
    """The `X-RateLimit-*` headers for the answer to this proxy event, readable across origins."""
    return headers_from(_context_in(event))


def _context_in(event: Mapping[str, Any]) -> dict[str, Any]:
    request = event.get("requestContext") or {}
    return request.get("tierline", request.get("authorizer")) or {}
