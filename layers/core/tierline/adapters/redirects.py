"""The redirect that frameworks give for a path's final slash, which is not worth a unit."""

from urllib.parse import parse_qsl, unquote, urljoin, urlsplit

from tierline.policy.routes import counted_method
from tierline.request import Request


def only_moves_the_slash(request: Request, status: int, location: str) -> bool:
    if status not in (307, 308) and (status, counted_method(request.method)) != (301, "GET"):
        return False
    try:
        place = urlsplit(urljoin(request.mount + request.path, location))
    except ValueError:
        return False
    hosts = ("", request.headers.last("host"), request.headers.last("x-forwarded-host"))
    new = unquote(place.path)
    # Frameworks differ on whether they know of the mount.
    olds = (unquote(mount + request.path) for mount in ("", request.mount))
    return (
        _site(place.netloc) in map(_site, hosts)
        and _fields(place.query) == _fields(request.query)
        and any(new != old and new.rstrip("/") == old.rstrip("/") for old in olds)
    )


def _site(host: str) -> str:
    return host.lower().removesuffix(":443").removesuffix(":80")


def _fields(query: str) -> list[tuple[str, str]]:
    return sorted(parse_qsl(query, keep_blank_values=True))
