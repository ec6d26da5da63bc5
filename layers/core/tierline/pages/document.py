"""A page in one answer: its assets are inside, and its headers allow nothing else."""

import base64
import hashlib
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from jinja2 import Environment, Template


class Page(NamedTuple):
    body: str
    headers: dict[str, str]


@cache
def asset(name: str, package: str = __package__) -> str:
    return files(package).joinpath(name).read_text(encoding="utf-8")


@cache
def templates(package: str = __package__) -> "Environment":
    """Those in a package's `templates/`, and the shared ones. All that they print is escaped."""
    import jinja2  # only a process that draws a page pays for it

    return jinja2.Environment(
        loader=jinja2.ChoiceLoader([*map(jinja2.PackageLoader, (package, __package__))]),
        autoescape=True,
        auto_reload=False,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def document(
    template: "Template", language: str, style: str = "", script: str = "", **values: Any
) -> Page:
    """For a template that extends `page.html`."""
    style = asset("theme.css") + style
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
    return Page(template.render(values, language=language, style=style, script=script), headers)


def digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
