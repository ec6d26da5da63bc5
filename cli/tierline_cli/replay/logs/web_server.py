"""The common and combined formats of nginx and Apache."""

import re
from collections.abc import Sequence
from urllib.parse import quote

from tierline_cli.replay.logs.entries import MARGIN, Entries, blanks, capture
from tierline_cli.replay.logs.times import TIME, joined_times

_ADDRESS = r"[-0-9A-Za-z_.:%\[\]]++"
_LINE = (
    rf"{MARGIN}(?!#)"
    r"(?:|(?:[^ ]* ){1,12}?)"  # a virtual host, or a prefix from syslog or a container
    rf'"?(?P<address>{_ADDRESS}(?:, ?{_ADDRESS})*+)"? '  # may be all of X-Forwarded-For
    r"(?:-|[^ ]++(?= [^ ]++ \[)) "
    r"(?:\[[^\]]*+\] - )?+"  # ingress-nginx used to repeat the address here
    r"(?P<user>[^ ]{1,1024}+|.{1,1024}?) "
    rf'\[{TIME}\] "(?P<target>[A-Za-z]++ [^ ?"]++)[^"]*+" \d\d\d'
)
# After the user agent, nginx logs X-Forwarded-For. An owner may have put something else there.
_THIRD_QUOTED = r'(?: [^ ]++ "[^"]*+" "[^"]*+" "(?P<forwarded>[^"]*+)")?'
_ENDS_IN_AN_ADDRESS = re.compile(
    r"(?:.*[ ,])?(?:\d++\.\d++\.\d++\.|\[?[\da-fA-F]*+:[\da-fA-F]*+:)[^ ,]*+"
)
_ESCAPE = re.compile(r'(?:\\x[\da-fA-F]{2})+|\\["\\]', re.ASCII)
_WOULD_END_A_FIELD = re.compile(r'[\x00-\x20"]')
_PARTS = {
    "an address": r"\d\.\d++\.\d++\.\d|::|(?::[\da-fA-F]{1,4}){7}",
    "a time such as [15/Jan/2030:12:00:00 +0000]": rf"\[{TIME}\]",
    'a request such as "GET /path HTTP/1.1"': r'"[A-Za-z]++ [^"]',
    "a status after the request": r'" \d\d\d',
}


class WebServer:
    def __init__(self, wants_forwarded: bool) -> None:
        self._pattern = re.compile(_LINE + _THIRD_QUOTED if wants_forwarded else _LINE, re.ASCII)

    def parse(self, lines: Sequence[str]) -> Entries:
        lines = [_ESCAPE.sub(_unescaped, line) if "\\" in line else line for line in lines]
        found = capture(self._pattern, lines)
        forwarded = found.get("forwarded") or blanks(lines)
        return Entries(
            joined_times(found["hour"], found["rest"]),
            found["target"],
            found["address"],
            found["user"],
            [
                field if field and _ENDS_IN_AN_ADDRESS.fullmatch(field) else ""
                for field in forwarded
            ],
        )


def lacks(line: str) -> list[str]:
    return [part for part, pattern in _PARTS.items() if not re.search(pattern, line)]


def _unescaped(escape: re.Match[str]) -> str:
    """What the client sent. Left alone, the backslash could be read as a slash in a path."""
    text = escape[0][1]
    if text == "x":
        text = bytes.fromhex(escape[0].replace("\\x", "")).decode(errors="replace")
    return _WOULD_END_A_FIELD.sub(lambda char: quote(char[0]), text)
