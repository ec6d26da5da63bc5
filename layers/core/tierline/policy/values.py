"""Parsers for a policy's single values. Each raises ValueError with the fix as its message."""

import re
from datetime import UTC, tzinfo
from ipaddress import ip_address, ip_network
from urllib.parse import unquote, urlsplit

from tierline.policy.paths import split_path
from tierline.policy.ranges import Network
from tierline.policy.routes import counted_method
from tierline.policy.section import suggestion

MAX_TEXT = 500
MAX_URL = 2000

_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")


def line_of_text(text: str) -> str:
    if not text.strip() or len(text) > MAX_TEXT:
        raise ValueError(f"Write 1 to {MAX_TEXT} characters, or leave the key out.")
    return text


def plan_name(text: str) -> str:
    # A plan's name travels in a header and in a metric's dimension.
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,31}", text):
        raise ValueError('Use up to 32 ASCII letters, digits, ".", "-" or "_".')
    return text


def key_prefix(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9](\w{0,22}[A-Za-z0-9])?", text, re.ASCII):
        raise ValueError('Use up to 24 ASCII letters and digits, with "_" only between them.')
    return text


def language(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z]{2,3}(-[A-Za-z0-9]{2,8})*", text):
        raise ValueError('Name a language by its tag, such as "en" or "pt-BR".')
    return text.lower()


def refunded_status(text: str) -> str:
    if not re.fullmatch(r"[45]xx|[2-5][0-9][0-9]", text.lower()):
        raise ValueError('Write "5xx", "4xx" or one status, such as "404".')
    return text.lower()


def http_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9!#$%&'*+.^_`|~-]{1,128}", text):
        raise ValueError("Write the name alone, with no spaces, colon or value.")
    return text


def method(text: str) -> str:
    if text.upper() not in _METHODS:
        raise ValueError(f"Use one of: {', '.join(_METHODS)}; or leave `methods` out for all.")
    return counted_method(text)


def route_path(text: str) -> str:
    if not text.startswith("/") or "?" in text or "#" in text or len(text) > MAX_TEXT:
        raise ValueError('Write a path that starts with "/", with no host and no query.')
    if text != text.strip():
        raise ValueError("Remove the space at its end.")
    path = unquote(text)
    for segment in split_path(path):
        if segment in (".", ".."):
            raise ValueError('Write the path without "." or ".." segments.')
        if segment != "*" and ("*" in segment or segment[0] in "{:<"):
            raise ValueError(
                'Use "*" alone for one variable segment. A path covers all that is below it.'
            )
    return path


def network(text: str) -> Network:
    try:
        return ip_network(text.strip(), strict=False)
    except ValueError:
        raise ValueError('Write a range such as "192.0.2.0/24" or "2001:db8::/32".') from None


def proxy_range(text: str) -> Network:
    proxies = network(text)
    if proxies.prefixlen == 0:
        raise ValueError(
            "Trusting everyone lets callers choose their own address. "
            "List your proxies' ranges, or use trusted_hops."
        )
    return proxies


def time_zone(text: str) -> tzinfo:
    if text == "UTC":
        return UTC
    import zoneinfo

    try:
        return zoneinfo.ZoneInfo(text)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        hint = suggestion(text, tuple(zoneinfo.available_timezones()))
        fix = 'Write an IANA name such as "America/Sao_Paulo".'
        raise ValueError(f"{fix} {hint}" if hint.endswith("?") else fix) from None


def url(text: str) -> str:
    fix = 'Write a URL that starts with "https://" ("http://" only on loopback), with no spaces.'
    try:
        parts = urlsplit(text)
        has_host = bool(parts.hostname) and parts.port != 0
    except ValueError:
        raise ValueError(fix) from None
    is_secure = parts.scheme == "https" or (parts.scheme == "http" and _is_local(parts.hostname))
    if not (has_host and is_secure and _is_one_word(text)):
        raise ValueError(fix)
    return text


def link(text: str) -> str:
    """A URL, or a path on the site that the visitor is on. Empty for none."""
    if not text or (re.match(r"/(?![/\\])", text) and _is_one_word(text)):
        return text
    try:
        return url(text)
    except ValueError:
        raise ValueError('Write a path such as "/pricing", or an https URL.') from None


def user_url(text: str) -> str:
    if "{user}" not in url(text) or "{user}" in urlsplit(text).netloc:
        raise ValueError("Put {user} in its path or query, where the user's id goes.")
    return text


def _is_one_word(text: str) -> bool:
    return text.isprintable() and " " not in text and len(text) <= MAX_URL


def _is_local(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False
