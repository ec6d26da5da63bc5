"""One JSON object a line: API Gateway's access log, whose keys the owner names, or CloudFront's."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from tierline.identity.callers import ADDRESS, USER, user_id
from tierline_cli.replay.logs import cloudfront
from tierline_cli.replay.logs.entries import MAYBE_STAGE, Entries, blanks
from tierline_cli.replay.logs.times import NO_TIME, any_times

Record = dict[str, Any]

_TIME = ("requesttimeepoch", "timestampms", "requesttime", "timestamp", "time")
_ADDRESS = ("ip", "sourceip", "identitysourceip", "clientip", "cip")
_USER = ("user", "userid", "sub", "principalid", "authorizerprincipalid")

_DECODER = json.JSONDecoder(strict=False)
_BARE_DASH = re.compile(r'(?<=":) ?-(?= ?[,}])')
_LAST_COMMA = re.compile(r", ?}\s*$")
_BACKSLASH = re.compile(r'(\\["\\/bfnrtu])|\\')


class JsonLines:
    def __init__(self) -> None:
        self.lacks_paths = False  # some line named only a resource such as /{proxy+}

    def parse(self, lines: Sequence[str]) -> Entries:
        table = _Table(_records(lines))
        times, addresses = table.column(*_TIME), table.column(*_ADDRESS)
        methods, forwarded = table.column("httpmethod", "method"), table.column("xforwardedfor")
        paths, resources = table.column("path"), table.column("resourcepath", "routekey")
        targets = list(map(_target, methods, paths, resources, table.column("stage")))
        if "" in paths:
            pairs = zip(paths, resources, strict=True)
            self.lacks_paths |= any(resource.endswith("+}") for path, resource in pairs if not path)

        if table.has("csuristem"):
            dates, methods, stems = map(table.column, ("date", "csmethod", "csuristem"))
            for row in (row for row, stem in enumerate(stems) if stem and methods[row]):
                targets[row] = cloudfront.target_of(methods[row], stems[row])
                forwarded[row] = cloudfront.forwarded_on(forwarded[row], addresses[row])
                if dates[row] and ":" in times[row]:
                    times[row] = f"{dates[row]}T{times[row]}"

        moments = [
            at if address and target and "\n" not in target else NO_TIME
            for at, address, target in zip(any_times(times), addresses, targets, strict=True)
        ]
        users = [user and _user(user) for user in table.column(*_USER)]
        return Entries(moments, targets, addresses, users, forwarded)


class _Table:
    """Records by column. Letter case and punctuation in a key do not matter."""

    def __init__(self, records: list[Record]) -> None:
        self._records = records
        self._keys: dict[str, list[str]] = {}
        for key in sorted(set[str]().union(*records)):
            self._keys.setdefault(re.sub("[^a-z]", "", key.lower()), []).append(key)

    def has(self, name: str) -> bool:
        return name in self._keys

    def column(self, *names: str) -> list[str]:
        """Of each record, the first of these that has a value."""
        keys = [key for name in names for key in self._keys.get(name, ())]
        column = self._values(keys[0]) if keys else blanks(self._records)
        for key in keys[1:]:
            column = [a or b for a, b in zip(column, self._values(key), strict=True)]
        return column

    def _values(self, key: str) -> list[str]:
        logged = [record.get(key, "") for record in self._records]
        try:
            values = list(map(str.strip, logged))
        except TypeError:
            values = [_text(value).strip() for value in logged]
        return ["" if value == "-" else value for value in values] if "-" in values else values


def _text(value: object) -> str:
    return user_id(value) or (str(value) if type(value) is float else "")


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
            record: Record = _DECODER.raw_decode(spell(line[start:]))[0]
            return record
    return {}


def _mended(line: str) -> str:
    """API Gateway pastes values into the owner's template as they are, valid JSON or not."""
    line = _BARE_DASH.sub("null", _LAST_COMMA.sub("}", line))
    return _BACKSLASH.sub(lambda found: found[1] or r"\\", line)


def _target(method: str, path: str, resource: str, stage: str) -> str:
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


def _user(logged: str) -> str:
    """The authorizer's own principal is a caller's name."""
    return "" if logged.startswith(ADDRESS) else logged.removeprefix(USER)
