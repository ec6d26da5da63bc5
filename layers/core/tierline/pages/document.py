"""A page in one answer: its assets are inside, and its headers allow nothing else."""

import base64
import hashlib
from functools import cache
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

from tierline.pages.markup import html_page, tag


class Page(NamedTuple):
    body: str
    headers: dict[str, str]


@cache
def asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def document(
    language: str, title: str, body: list[Element], style: str = "", script: str = ""
) -> Page:
    style = asset("theme.css") + style
    head = [tag("style", style), tag("script", script, type="module")]
    headers = {
        "Content-Type": "text/html; charset=utf-8",
        "Content-Language": language,
        "Content-Security-Policy": (
            f"default-src 'none'; style-src {digest(style)}; script-src {digest(script)}; "
            "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
            "frame-ancestors 'self'"
        ),
        "Cache-Control": "no-store",
        "X-Content-Type-Options": "nosniff",
        "X-Robots-Tag": "noindex",
    }
    return Page(html_page(language, title, head, body), headers)


def digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
