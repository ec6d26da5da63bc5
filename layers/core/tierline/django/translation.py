"""Django's request, as a decision needs it."""

from django.http import HttpRequest

from tierline.adapters.peers import set_asgi_peer
from tierline.adapters.wsgi_protocol import escaped
from tierline.policy import Policy
from tierline.request import Headers, Request


def request_from(http: HttpRequest, policy: Policy) -> Request:
    """The path is the one that Django routes by: below the script's name, after any rewrite."""
    path, address = escaped(http.path_info, "utf-8"), http.META.get("REMOTE_ADDR") or ""
    request = Request(http.method or "GET", path, address, http.headers.items())
    if scope := getattr(http, "scope", None):
        set_asgi_peer(request, scope, policy.addresses)
    else:
        request.address_is_copied = True  # as under any WSGI server
    request.mount = escaped(http.META.get("SCRIPT_NAME") or "", "utf-8").rstrip("/")
    request.query = http.META.get("QUERY_STRING", "")
    request.is_https = http.is_secure()
    return request


def take_djangos_host(request: Request, http: HttpRequest) -> None:
    """For the check of an Origin, as the site's settings for a proxy have it."""
    others = (line for line in request.headers.lines() if line[0] != "host")
    request.headers = Headers([*others, ("host", http.get_host())])


def body_of(http: HttpRequest, most: int) -> bytes:
    """At most one byte more than `most`. Other middleware can still read one that fits."""
    length = http.headers.get("content-length", "")
    fits = length.isdecimal() and int(length[:20]) <= most
    return bytes(http.body if fits else http.read(most + 1))
