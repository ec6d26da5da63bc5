"""The redirect that frameworks give for a path's final slash, which is not worth a unit."""

from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urljoin, urlsplit

from tierline.policy.routes import counted_method
from tierline.request import Request


class Target(NamedTuple):
    """What was asked for."""

    request: Request
    mount: str = ""  # what stands before the request's path in the URL, such as a stage
    query: str = ""


def only_moves_the_slash(target: Target, status: int, location: str) -> bool:
    request = target.request
    if status not in (307, 308) and (status, counted_method(request.method)) != (301, "GET"):
        return False
    try:
        place = urlsplit(urljoin(target.mount + request.path, location))
    except ValueError:
        return False
    hosts = ("", request.headers.last("host"), request.headers.last("x-forwarded-host"))
    new = unquote(place.path)
    # Frameworks differ on whether they know of the mount.
    olds = (unquote(mount + request.path) for mount in ("", target.mount))
    return (
        _site(place.netloc) in map(_site, hosts)
        and _fields(place.query) == _fields(target.query)
        and any(new != old and new.rstrip("/") == old.rstrip("/") for old in olds)
    )


def _site(host: str) -> str:
    return host.lower().removesuffix(":443").removesuffix(":80")


def _fields(query: str) -> list[tuple[str, str]]:
    return sorted(parse_qsl(query, keep_blank_values=True))
