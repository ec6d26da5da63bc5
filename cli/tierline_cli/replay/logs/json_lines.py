"""One JSON object a line, from any server that logs a time, an address, a method and a path."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache

from tierline_cli.replay.logs import cloudfront
from tierline_cli.replay.logs.entries import MAYBE_STAGE, Entries
from tierline_cli.replay.logs.json_fields import KEYS, Record, Table
from tierline_cli.replay.logs.times import NO_TIME, any_times

_DECODER = json.JSONDecoder(strict=False, parse_float=str)  # every field is read as text
_ANOTHER_OBJECT = re.compile(r"[\s,]*+\{")
_BARE_DASH = re.compile(r'(?<=":) ?-(?= ?[,}])')
_LAST_COMMA = re.compile(r", ?}\s*$")
_BACKSLASH = re.compile(r'(\\["\\/bfnrtu])|\\')


class JsonLines:
    def __init__(self, named: Mapping[str, str]) -> None:
        """`named` has the owner's own key for some fields, or "" to leave one unread."""
        self._named = named
        self._keys = KEYS | {field: (key,) if key else () for field, key in named.items()}
        self.unseen = {field: key for field, key in named.items() if key}
        self.lacks_paths = False  # some line named only a resource such as /{proxy+}

    def parse(self, lines: Sequence[str]) -> Entries:
        table = Table(_records(lines))
        self.unseen = {f: key for f, key in self.unseen.items() if not any(table.column(key))}
        addresses, forwarded = self._column(table, "address"), self._column(table, "forwarded")
        if any(stems := table.column("cs-uri-stem")):
            for row in (row for row, stem in enumerate(stems) if stem):
                forwarded[row] = cloudfront.forwarded_on(forwarded[row], addresses[row])
        targets = self._targets(table, self._column(table, "method"))
        times = [
            at if address and target and "\n" not in target else NO_TIME
            for at, address, target in zip(self._times(table), addresses, targets, strict=True)
        ]
        return Entries(times, targets, addresses, self._column(table, "user"), forwarded)

    def lacks(self, line: str) -> list[str] | None:
        """The fields that cannot be read from a line, or None if it holds no object."""
        if not (record := _record(line)):
            return None
        table = Table([record])
        has_target = any(self._targets(table, self._column(table, "method")))
        found = {
            "time": self._times(table)[0] >= 0,
            "address": any(self._column(table, "address")),
            "method": has_target or any(self._column(table, "method")),
            "path": any(self._targets(table, ["GET"])),
        }
        return [field for field, is_there in found.items() if not is_there]

    def _column(self, table: Table, field: str) -> list[str]:
        return table.column(*self._keys[field])

    def _times(self, table: Table) -> list[int]:
        """The first key that holds a time: nginx's request_time, for one, is a duration."""
        dates = table.column("date")  # CloudFront logs it apart from the time of day
        times = [NO_TIME] * len(dates)
        for texts in table.columns(*self._keys["time"]):
            if any(dates):
                pairs = zip(dates, texts, strict=True)
                texts = [f"{day}T{text}" if text[2:3] == ":" else text for day, text in pairs]
            times = [a if a >= 0 else b for a, b in zip(times, any_times(texts), strict=True)]
            if min(times) >= 0:
                break
        return times

    def _targets(self, table: Table, methods: list[str]) -> list[str]:
        paths = self._column(table, "path")
        targets = list(map(_target, methods, paths)) if any(paths) else paths
        if "path" in self._named:
            return targets
        if any(stems := table.column("cs-uri-stem")):
            for row in (row for row, stem in enumerate(stems) if stem and methods[row]):
                targets[row] = cloudfront.target_of(methods[row], stems[row])
        paths, resources = table.column("path"), table.column("resourcePath", "routeKey")
        if not any(paths) and not any(resources):
            return targets
        if "" in paths:
            pairs = zip(paths, resources, strict=True)
            self.lacks_paths |= any(resource.endswith("+}") for path, resource in pairs if not path)
        preferred = map(_gateway_target, methods, paths, resources, table.column("stage"))
        return [a or b for a, b in zip(preferred, targets, strict=True)]


def _records(lines: Sequence[str]) -> list[Record]:
    with suppress(ValueError, RecursionError):
        records: list[Record] = _DECODER.decode(f"[{','.join(lines)}]")
        if len(records) == len(lines) and set(map(type, records)) == {dict}:
            return records
    return [_record(line) for line in lines]


def _record(line: str) -> Record:
    if (start := line.find("{")) < 0:  # an export from CloudWatch puts a time before it
        return {}
    for spell in (str, _mended):
        with suppress(ValueError, RecursionError):
            record, end = _DECODER.raw_decode(text := spell(line[start:]))
            return {} if _ANOTHER_OBJECT.match(text, end) else dict(record)
    return {}


def _mended(line: str) -> str:
    """API Gateway pastes values into the owner's template as they are, valid JSON or not."""
    line = _BARE_DASH.sub("null", _LAST_COMMA.sub("}", line))
    return _BACKSLASH.sub(lambda found: found[1] or r"\\", line)


def _target(method: str, path: str) -> str:
    """`path` may be a URL, or a whole request line as in nginx's $request."""
    path = path.partition("?")[0]
    if " " in path and not path.startswith("/"):
        method, path, *_ = path.split(" ")
    return f"{method} {path}" if method and (path.startswith("/") or "://" in path) else ""


@lru_cache(4096)
def _gateway_target(method: str, path: str, resource: str, stage: str) -> str:
    """`path` may begin with the stage or a base path. `resource` never does, but is a template."""
    if " " in resource:  # an HTTP API's route key
        route_method, _, resource = resource.partition(" ")
        method = method or route_method
    is_whole = resource.startswith("/") and not resource.endswith("+}")
    if not method or not (path or resource).startswith("/"):
        return ""
    if not path or (is_whole and "{" not in resource):
        return f"{method} {resource}"
    if is_whole:
        return f"{method} /{'/'.join(path.rstrip('/').split('/')[-resource.count('/') :])}"
    if stage and f"{path}/".startswith(f"/{stage}/"):
        return f"{method} {path[len(stage) + 1 :] or '/'}"
    return f"{method} {MAYBE_STAGE}{path}"
