"""Telling the user how to add an optional part."""

import json
import shlex
from importlib import metadata


def missing_extra(extra: str) -> str:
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
