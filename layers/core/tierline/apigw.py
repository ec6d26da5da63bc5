"""For a Python Lambda function behind the authorizer."""

from collections.abc import Mapping
from typing import Any

from tierline.adapters.answers import headers_from

__all__ = ["quota_headers"]


def quota_headers(event: Mapping[str, Any]) -> dict[str, str]:
    """The `X-RateLimit-*` headers for the answer to this proxy event, readable across origins."""
    return headers_from((event.get("requestContext") or {}).get("authorizer") or {})
