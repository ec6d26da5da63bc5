"""The ways in which a backend might read a request's path."""

import re
from collections.abc import Iterable
from unicodedata import normalize
from urllib.parse import unquote

Segments = tuple[str, ...]

MAX_PATH = 4096  # characters before the query; twice what links can count on

_DISPUTED = re.compile(r"[%\\;#\x00-\x1f]")
_UNAVOIDABLE = "%(?:20|[89a-fA-F][0-9a-fA-F])"  # a space, or a byte outside ASCII
_UNAVOIDABLE_ESCAPES = re.compile(f"{_UNAVOIDABLE}(?:{_UNAVOIDABLE})*+")
# Matrix parameters, and blanks: a route's pattern that ends in `$` also matches before a newline.
_OVERLOOKED = re.compile(r";[^/]*|[\x00-\x1f]|(?<! ) +(?![^/])")
_MAX_DECODINGS = 3


def fold(segment: str) -> str:
    """One spelling for every letter case, and every way to write an accent."""
    return normalize("NFC", segment.casefold())


def split_path(path: str) -> Segments:
    return tuple(fold(segment) for segment in path.split("/") if segment)


def readings_of(path: str) -> list[Segments]:
    """Nearly always one. More when servers disagree on what the path means. Not yet folded."""
    plain = _UNAVOIDABLE_ESCAPES.sub(_decoded, path) if "%" in path else path
    enclosed = f"/{plain}/"
    if not (_DISPUTED.search(plain) or "/." in enclosed or " /" in enclosed):
        return [_tidy(plain.split("/"))]

    spellings = [plain]
    for _ in range(_MAX_DECODINGS):
        spellings.append(unquote(spellings[-1]))
    splits = {tuple(unquote(part) for part in path.split("/"))}
    for spelling in set(spellings):
        splits |= {tuple(spelling.split("/")), tuple(_as_lenient_servers_do(spelling).split("/"))}
    readings = ((_tidy(each), _tidy(_resolve(each)), _resolve(_tidy(each))) for each in splits)
    return list(set().union(*readings))


def _decoded(escapes: re.Match[str]) -> str:
    return bytes.fromhex(escapes[0].replace("%", "")).decode(errors="replace")


def _as_lenient_servers_do(path: str) -> str:
    before_query = re.split("[?#\0]", path, maxsplit=1)[0]
    return _OVERLOOKED.sub("", before_query.replace("\\", "/"))


def _tidy(parts: Iterable[str]) -> Segments:
    return tuple(filter(None, parts))


def _resolve(parts: Segments) -> Segments:
    resolved: list[str] = []
    for part in parts:
        if part == "..":
            del resolved[-1:]
        elif part != ".":
            resolved.append(part)
    return tuple(resolved)
