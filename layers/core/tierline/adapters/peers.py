"""The connection's address, where something in front of the app has replaced or hidden it."""

from collections.abc import Mapping
from typing import Any

from tierline.policy.model import AddressPolicy
from tierline.request import Request


def set_asgi_peer(request: Request, scope: Mapping[str, Any], policy: AddressPolicy) -> None:
    host, port = scope.get("client") or ("", 0)
    request.address = host or ""
    if (event := scope.get("aws.event")) is None:
        # A server that copies an entry of the header copies its port too, or gives port 0.
        spellings = (f"{host}:{port}", f"[{host}]:{port}") if port else (request.address,)
        forwarded = ",".join(request.headers.all("x-forwarded-for"))
        request.address_is_copied = any(spelling in forwarded for spelling in spellings)
    elif "elb" in event.get("requestContext", {}):  # Mangum gives the whole header as the client
        set_load_balancers_peer(request, policy)
    else:
        note_a_function_url(request, event)


def note_a_function_url(request: Request, event: Mapping[str, Any]) -> None:
    """It keeps only the first entry of X-Forwarded-For, which is the caller's own text."""
    domain = event.get("requestContext", {}).get("domainName") or ""
    request.forwarded_for_is_callers = ".lambda-url." in domain


def set_load_balancers_peer(request: Request, policy: AddressPolicy) -> None:
    """A load balancer's event has no address but the one that it appends to X-Forwarded-For."""
    request.address = request.headers.last("x-forwarded-for").rpartition(",")[2]
    # The balancer is the first of the hops, as it is in front of a server.
    request.address_is_copied = policy.trusted_hops > 0
