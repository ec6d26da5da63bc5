"""Telling the user how to add an optional part."""

import json
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata

from tierline.errors import SettingsError


@contextmanager
def needing_extra(extra: str, who: str, library: str = "") -> Iterator[None]:
    """Goes round the imports of an optional part. Raises SettingsError if one fails."""
    try:
        yield
    except ImportError as error:
        raise SettingsError(f"{who} needs {library or error.name}. {_how_to_add(extra)}") from None


def _how_to_add(extra: str) -> str:
    """The command names the place that tierline came from, since it is not on PyPI."""
    requirement = f"tierline[{extra}] @ {source}" if (source := _source()) else f".[{extra}]"
    where = "" if source else ", in a checkout of tierline"
    return f"Add the extra `{extra}` with: pip install {shlex.quote(requirement)}{where}"


def _source() -> str | None:
    try:
        origin = json.loads(metadata.distribution("tierline").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        return None
    if vcs := origin.get("vcs_info"):
        return f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    url: str | None = origin.get("url")
    return url
